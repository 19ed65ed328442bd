package faults

import (
	"sync/atomic"
	"time"
)

// Clock is a wall clock that can jump. The zero value is right.
type Clock struct{ offset atomic.Int64 }

// Now returns a time with no monotonic reading, so that differences show the jumps.
func (c *Clock) Now() time.Time { return time.Now().Round(0).Add(time.Duration(c.offset.Load())) }

// Set puts the clock ahead of the real one, or behind it.
func (c *Clock) Set(offset time.Duration) { c.offset.Store(int64(offset)) }
