package rpc

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
)

func TestStartedCallsAreAnsweredLater(t *testing.T) {
	s := newTestServer(t)
	const calls = 60
	started := make(chan func(), calls)
	echo.Start(s, func(_ context.Context, request *[]byte, done Done[[]byte]) bool {
		switch kind := (*request)[0] % 6; kind {
		case 0:
			return false
		case 1:
			panic("the handler takes it")
		default:
			started <- func() {
				done(kind != 2, func() (*[]byte, error) {
					switch kind {
					case 3:
						panic("broken")
					case 4:
						return nil, errors.New("refused")
					}
					return new(append(*request, '!')), nil
				})
			}
			return true
		}
	})
	client := newTestClient(t, ClientConfig{Addresses: []string{serve(t, s)}})
	var callers sync.WaitGroup
	for i := range byte(calls) {
		callers.Go(func() {
			response, err := echo.Call(t.Context(), client, &[]byte{i})
			switch want := []string{"", "", "!", "broken", "refused", "!"}[i%6]; {
			case len(want) > 1 && err != nil && strings.Contains(err.Error(), want):
			case err != nil || string(*response) != string([]byte{i})+want:
				t.Errorf("call %d got %v, %v", i, response, err)
			}
		})
	}
	var ends []func()
	for range calls * 4 / 6 { // none holds up the next
		ends = append(ends, <-started)
	}
	for _, end := range ends {
		end()
	}
	callers.Wait()
}

func TestCloseDoesNotWaitForStartedCalls(t *testing.T) {
	limits := ClientLimits()
	limits.Calls = 2
	s := NewLimitedServer(nil, limits)
	started := make(chan Done[[]byte], 3)
	echo.Start(s, func(_ context.Context, _ *[]byte, done Done[[]byte]) bool { started <- done; return true })
	client := newTestClient(t, ClientConfig{Addresses: []string{serve(t, s)}})
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { _, _ = echo.Call(ctx, client, &[]byte{}) })
	}
	done, _ := <-started, <-started
	s.Close()
	done(true, func() (*[]byte, error) {
		t.Error("a call went on after Close")
		return nil, nil
	})
	cancel()
	if callers.Wait(); len(started) > 0 {
		t.Error("a call was started over the limit")
	}
}
