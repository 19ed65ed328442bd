// Package auth decides who a caller is. Nobody gets in by naming themselves:
// a name counts only with the kernel's word, a trusted network, a token or a node's certificate.
//
// All keys derive from one cluster secret, which every node holds and nothing else does.
package auth

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Proof says how a caller got in. Tokens carry these numbers, so they never change.
type Proof uint8

// The proofs. The zero value proves nothing.
const (
	Owner   Proof = 1 // the node's owner or root, by the kernel's word
	Local   Proof = 2 // another Unix user of the node's machine, by the kernel's word
	Trusted Proof = 3 // any client in a network named by --trust
	Node    Proof = 4 // another node, by its certificate
)

// Principal is an authenticated caller.
type Principal struct {
	User   string   // the name that owns files and jobs; it may have been merely claimed
	Groups []string // User's groups on the node that took the connection
	Super  bool     // the HDFS superuser

	Proof   Proof
	Account string // the Unix account that was proved, if any
	Task    bool   // a task acting for the submitter, whom the other fields describe
}

// SameAccount reports whether two callers have the same name, and have proved the same. Their programs run alike.
func (p Principal) SameAccount(other Principal) bool {
	return p.User == other.User && p.Proof == other.Proof && p.Account == other.Account
}

// Administers reports whether the caller may stop nodes and let new ones in. A claimed name is never enough.
func (p Principal) Administers() bool { return p.Proof == Owner && !p.Task }

// DeniedError refuses a caller or a token.
type DeniedError struct{ Reason string }

func (e *DeniedError) Error() string { return e.Reason }

// Denied returns a DeniedError with a formatted reason.
func Denied(format string, args ...any) error {
	return &DeniedError{Reason: fmt.Sprintf(format, args...)}
}

const maxNameLength = 255

// checkName keeps names usable as one element of a path, since each user has a home directory.
func checkName(name string) error {
	unusable := func(r rune) bool { return r == '/' || r == ':' || unicode.IsControl(r) }
	if name == "" || name == "." || name == ".." || len(name) > maxNameLength ||
		!utf8.ValidString(name) || strings.ContainsFunc(name, unusable) {
		return Denied("%.64q is not a user name: give 1 to %d bytes of text without '/' or ':'", name, maxNameLength)
	}
	return nil
}
