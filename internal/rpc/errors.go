package rpc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
)

// The Java classes that this layer sends or acts on. Clients compare the exact name.
const (
	ClassIO             = "java.io.IOException"
	ClassAccessControl  = "org.apache.hadoop.security.AccessControlException"
	ClassStandby        = "org.apache.hadoop.ipc.StandbyException"
	ClassRetriable      = "org.apache.hadoop.ipc.RetriableException"
	ClassNoSuchMethod   = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	ClassNoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"

	classInvalidToken    = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	classServer          = "org.apache.hadoop.ipc.RpcServerException"
	classVersionMismatch = "org.apache.hadoop.ipc.RPC$VersionMismatch"
)

// RemoteError is a server's answer that a call failed. Any other error from a call
// means that no answer came, so the call may or may not have run.
type RemoteError struct{ Class, Message string }

// Error returns the message without the stack trace that Apache's servers append.
func (e *RemoteError) Error() string {
	message, _, _ := strings.Cut(e.Message, "\n\tat ")
	return message
}

// Errorf returns a RemoteError of the given Java class.
func Errorf(class, format string, args ...any) error {
	return &RemoteError{Class: class, Message: fmt.Sprintf(format, args...)}
}

// ClassOf returns the Java class of a RemoteError, and "" for any other error.
func ClassOf(err error) string {
	if remote, ok := errors.AsType[*RemoteError](err); ok {
		return remote.Class
	}
	return ""
}

// toRemote gives a handler's error as its caller will see it.
func toRemote(err error) *RemoteError {
	class := ClassOf(err)
	if _, denied := errors.AsType[*auth.DeniedError](err); denied {
		class = ClassAccessControl
	}
	if class == "" {
		class = ClassIO
	}
	return &RemoteError{Class: class, Message: err.Error()}
}
