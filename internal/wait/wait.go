// Package wait puts goroutines to sleep, wakes them, and waits for their answers.
package wait

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d, and reports whether ctx lasted.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Wake fills a channel of capacity one, unless it is full. It never blocks.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Gather asks about every key at once. When all have returned, it gives the answers of those that did not fail.
func Gather[K comparable, V any](keys []K, ask func(K) (V, error)) map[K]V {
	answers := map[K]V{}
	var mu sync.Mutex
	var questions sync.WaitGroup
	for _, key := range keys {
		questions.Go(func() {
			if answer, err := ask(key); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[key] = answer
			}
		})
	}
	questions.Wait()
	return answers
}
