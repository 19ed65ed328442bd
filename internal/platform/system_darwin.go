package platform

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Memory returns the bytes of memory that this machine has, or 0 if that is unknown.
func Memory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}

func unixPeer(fd uintptr) (uint32, error) {
	credentials, err := unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}

func startInCgroup(*syscall.SysProcAttr, *os.File) {}

func signalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) {}
