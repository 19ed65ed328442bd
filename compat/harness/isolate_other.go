//go:build !linux

package harness

import "log"

// Isolate needs Linux's network namespaces.
func Isolate(func() error) { log.Fatal("compat and bench run only on Linux") }
