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
	Impossible      Fault = iota + 1 // no other fault fits
	NotFound                         // the path, or the open file, does not exist
	Exists                           // the path is taken
	NotDirectory                     // a file stands where the path needs a directory
	NotEmpty                         // the directory has entries
	BeingWritten                     // the path is taken by a file that is open
	NotHolder                        // the file is closed, or another client writes it
	StaleEpoch                       // a later epoch has shut this one out
	IsFile                           // the call is for directories
	BadArgument                      // Hadoop's own kind of illegal argument
	IllegalArgument                  // Java's kind
	NoXAttr                          // the extended attribute does not exist
	OverNameQuota                    // there would be too many names
	OverSpaceQuota                   // or too many bytes
	InSafeMode                       // nothing may change
	Recovering                       // the file is being closed in its writer's stead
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

func beingWritten(action string, path fmt.Stringer, file *Inode) error {
	if file.Holder == Recoverer {
		return refuse(Recovering, "Failed to %s %v because its last block is being recovered. Try again once that block's nodes are up", action, path)
	}
	return refuse(BeingWritten, "Failed to %s %v because %s is writing it. If that client is gone, wait a minute or run `hyrax debug recoverLease`", action, path, file.Holder)
}

// Is reports whether err is a refusal with the given fault.
func Is(err error, fault Fault) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Fault == fault
}
