package faults

import (
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Trouble is what is wrong with a Disk. The zero value is nothing.
type Trouble struct {
	// Errors is the share of reads, writes and syncs that fail, among files with Under in their path.
	Errors float64
	Under  string
	// Full leaves only Free bytes. With none, writes fail.
	Full bool
	Free uint64
	// Stall is added to each sync.
	Stall time.Duration
}

const diskSize = 1 << 40

// Disk is a disk in memory. It is safe for concurrent use.
type Disk struct {
	syncTime time.Duration

	mu      sync.Mutex
	random  *rand.Rand
	mounted *vfs.MemFS
	durable *vfs.MemFS // all that is durable, on a disk that lies
	trouble Trouble
	syncing chan struct{}
}

// NewDisk returns an empty disk whose syncs take the given time, which lets a fault strike during one.
func NewDisk(seed uint64, syncTime time.Duration) *Disk {
	return &Disk{syncTime: syncTime, random: rand.New(rand.NewPCG(seed, 0)), mounted: vfs.NewCrashableMem(), syncing: make(chan struct{})}
}

// FS returns the file system for a process to use. After Kill or CutPower, it is a copy that no one else sees.
func (d *Disk) FS() vfs.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	memory := d.mounted
	return sizedFS{errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error { return d.inject(memory, op) })), d}
}

// Set replaces the disk's trouble.
func (d *Disk) Set(trouble Trouble) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.trouble = trouble
}

// Lie makes the disk report syncs that it does not make, until its power is cut. Nothing survives that, so it tests the tests.
func (d *Disk) Lie() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durable = d.mounted.CrashClone(vfs.CrashCloneCfg{})
}

// Syncing returns a channel that is closed when the next sync has begun.
func (d *Disk) Syncing() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncing
}

// Kill takes the disk from its process, with all that was written.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mounted = d.mounted.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: d.random})
}

// CutPower drops what was not synced: either all of it, or pages and names at random.
func (d *Disk) CutPower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.durable != nil {
		d.mounted, d.durable = d.durable, nil
		return
	}
	d.mounted = d.mounted.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * d.random.IntN(2), RNG: d.random})
}

func (d *Disk) inject(memory *vfs.MemFS, op errorfs.Op) error {
	delay, err := d.judge(memory, op)
	time.Sleep(delay)
	return err
}

func (d *Disk) judge(memory *vfs.MemFS, op errorfs.Op) (delay time.Duration, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if memory != d.mounted {
		return 0, nil
	}
	switch op.Kind {
	case errorfs.OpFileSync, errorfs.OpFileSyncData:
		close(d.syncing)
		d.syncing, delay = make(chan struct{}), d.syncTime+d.trouble.Stall
	case errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileWriteAt, errorfs.OpFilePreallocate:
		if d.trouble.Full && d.trouble.Free == 0 {
			return 0, syscall.ENOSPC
		}
	case errorfs.OpFileRead, errorfs.OpFileReadAt, errorfs.OpRename:
	default:
		return 0, nil
	}
	if d.trouble.Errors > 0 && strings.Contains(op.Path, d.trouble.Under) && d.random.Float64() < d.trouble.Errors {
		err = syscall.EIO
	}
	return delay, err
}

type sizedFS struct {
	vfs.FS
	disk *Disk
}

func (fs sizedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	fs.disk.mu.Lock()
	defer fs.disk.mu.Unlock()
	free := uint64(diskSize)
	if fs.disk.trouble.Full {
		free = fs.disk.trouble.Free
	}
	return vfs.DiskUsage{TotalBytes: diskSize, AvailBytes: free, UsedBytes: diskSize - free}, nil
}
