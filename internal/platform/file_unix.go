//go:build unix

package platform

import (
	"io/fs"
	"os"
	"syscall"
)

// FileOwner returns the uid that owns a file.
func FileOwner(info fs.FileInfo) (uint32, bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return stat.Uid, true
}

// FreeSpace returns the bytes that are free on a file's disk, if the system says.
func FreeSpace(file *os.File) (int64, bool) {
	var disk syscall.Statfs_t
	err := syscall.Fstatfs(int(file.Fd()), &disk)
	return int64(disk.Bavail * uint64(disk.Bsize)), err == nil && disk.Blocks > 0
}

// DiskSize returns the bytes that a file's disk holds, if the system says.
func DiskSize(file *os.File) (int64, bool) {
	var disk syscall.Statfs_t
	err := syscall.Fstatfs(int(file.Fd()), &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), err == nil && disk.Blocks > 0
}

// MaxOpenFiles returns how many files and sockets this process may have open, or 0 if that is not known.
func MaxOpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, 1<<30))
}
