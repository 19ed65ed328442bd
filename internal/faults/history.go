package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

const checkPatience = time.Minute

// History records what concurrent clients asked and were told. The zero value is empty.
type History[In, Out any] struct {
	mu       sync.Mutex
	clock    int64
	answered int
	calls    []porcupine.Operation
}

// Begin notes a call, and returns the function that notes its answer. A call that gets none may take effect at any later time, or never.
// The check takes time that can double with each of those, so keep them few.
func (h *History[In, Out]) Begin(input In) (answer func(Out)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	i := len(h.calls)
	h.calls = append(h.calls, porcupine.Operation{Input: input, Call: h.clock, Return: math.MaxInt64})
	return func(output Out) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.clock++
		h.answered++
		h.calls[i].Output, h.calls[i].Return = output, h.clock
	}
}

// Observe is Begin for a call that changes nothing, and so can be left out if it gets no answer.
func (h *History[In, Out]) Observe(input In) (answer func(Out)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	began := h.clock
	return func(output Out) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.clock++
		h.answered++
		h.calls = append(h.calls, porcupine.Operation{Input: input, Call: began, Output: output, Return: h.clock})
	}
}

// Answered counts the calls that have an answer.
func (h *History[In, Out]) Answered() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.answered
}

// Linearizable returns an error unless the calls can be put in one order, which respects the time that
// each took, and in which step gives each answer. A call that was lost, doubled or read stale has no such order.
func Linearizable[State, Out comparable, In any](h *History[In, Out], start State, step func(State, In) (State, Out)) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	model := porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, output any) (bool, any) {
			next, want := step(state.(State), input.(In))
			return output == nil || output == want, next
		},
	}
	switch result, info := porcupine.CheckOperationsVerbose(model, h.calls, checkPatience); result {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("the history of %d calls could not be checked in %v", len(h.calls), checkPatience)
	default:
		return fmt.Errorf("the history of %d calls is not linearizable, at the arrow:\n%s", len(h.calls), h.aroundTheBreak(info))
	}
}

func (h *History[In, Out]) aroundTheBreak(info porcupine.LinearizationInfo) string {
	const shown = 8
	var longest []int
	if orders := info.PartialLinearizations()[0]; len(orders) > 0 {
		longest = slices.MaxFunc(orders, func(a, b []int) int { return cmp.Compare(len(a), len(b)) })
	}
	stuck := -1 // the first call to return that has no place in that order
	for i, call := range h.calls {
		if !slices.Contains(longest, i) && (stuck < 0 || call.Return < h.calls[stuck].Return) {
			stuck = i
		}
	}
	var text strings.Builder
	for i, call := range h.calls[:min(stuck+shown, len(h.calls))] {
		if i < stuck-shown && call.Return < h.calls[stuck-shown].Call {
			continue
		}
		if i == stuck {
			text.WriteString("->")
		}
		fmt.Fprintf(&text, "  %d to %d: %+v gave %+v\n", call.Call, call.Return, call.Input, call.Output)
	}
	return text.String()
}
