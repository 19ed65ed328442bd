package blockstore

import "sync"

// Turns is a lock for each block. Its zero value is ready.
type Turns struct {
	mu    sync.Mutex
	taken map[uint64]chan struct{} // nil until someone waits
}

// Take waits for a block's turn, and returns what ends it.
func (t *Turns) Take(id uint64) (release func()) {
	t.mu.Lock()
	for ended, taken := t.taken[id]; taken; ended, taken = t.taken[id] {
		if ended == nil {
			ended = make(chan struct{})
			t.taken[id] = ended
		}
		t.mu.Unlock()
		<-ended
		t.mu.Lock()
	}
	if t.taken == nil {
		t.taken = map[uint64]chan struct{}{}
	}
	t.taken[id] = nil
	t.mu.Unlock()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if ended := t.taken[id]; ended != nil {
			close(ended)
		}
		delete(t.taken, id)
	}
}
