// Package wait puts goroutines to sleep and wakes them.
package wait

import (
	"context"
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
