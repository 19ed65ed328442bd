//go:build !linux

package platform

import (
	"net/netip"
	"os"
)

// Executable returns a path that starts this program.
func Executable() (string, error) { return os.Executable() }

// StartWriteback is a hint that only Linux takes.
func StartWriteback(uintptr, int64, int64) {}

// DropCache is a hint that only Linux takes.
func DropCache(uintptr) {}

func tcpOwner(_, _ netip.AddrPort) (uint32, error) { return 0, ErrNotLocal }

func disablePacing(uintptr) {}

func withShortPath[T any](path string, use func(string) (T, error)) (T, error) { return use(path) }
