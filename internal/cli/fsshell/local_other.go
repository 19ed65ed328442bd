//go:build !unix

package fsshell

import "time"

func (localInfo) Owner() string           { return "" }
func (localInfo) Group() string           { return "" }
func (i localInfo) AccessTime() time.Time { return i.ModTime() }

func chown(name, _, _ string) error { return problem(name, "cannot set the owner on this system") }
