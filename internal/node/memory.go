package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The garbage that may build up between collections is half of the live heap, within these bounds.
// With less, a small node spends its time collecting. With more, a large one's caches, which hold no pointers and cost a
// collection little, would count twice.
const minGarbage, maxGarbage = 32 << 20, 96 << 20

// PaceCollector tunes the garbage collector for a process that is a node, unless GOGC does.
var PaceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		afterNextCollection()
	}
})

func afterNextCollection() {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		const smallestHeap = 4 << 20 // which the runtime also scales by the percentage
		heap := max(live[0].Value.Uint64(), smallestHeap)
		debug.SetGCPercent(int(max(min(max(heap/2, minGarbage), maxGarbage)*100/heap, 25)))
		afterNextCollection()
	}, struct{}{})
}
