package namespace

import (
	"errors"
	"fmt"
)

// Fault says why a command or question was refused. Refusals for lack of
// permission are *access.DeniedError, and of bad paths *fspath.InvalidError.
type Fault uint8

// The faults.
const (
	Impossible   Fault = iota + 1 // no other fault fits
	NotFound                      // the path, or the open file, does not exist
	Exists                        // the path is taken
	NotDirectory                  // a file stands where the path needs a directory
	NotEmpty                      // the directory has entries
	BeingWritten                  // the path is taken by a file that is open
	NotHolder                     // the file is closed, or another client writes it
	StaleEpoch                    // a later epoch has shut this one out
)

// Error is a refusal.
type Error struct {
	Fault   Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(fault Fault, format string, args ...any) error {
	return &Error{fault, fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal with the given fault.
func Is(err error, fault Fault) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Fault == fault
}
