package launch

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// strangerAccount runs the programs of trusted clients, who proved no account.
	strangerAccount = "nobody"
	nobodyID        = 65534
)

// Account is the Unix account that a program runs under. The zero value is the node's own.
type Account struct {
	name string
	unix *platform.Account
}

// String names the account. Equal names mean the same account.
func (a Account) String() string {
	if a.unix == nil {
		return "the node's owner"
	}
	return a.name
}

// AccountFor returns the account for a caller's programs. It follows from what was proved, never from p.User.
func (l *Launcher) AccountFor(p auth.Principal) (Account, error) {
	canSwitch := l.uid == 0
	switch {
	case p.Proof == auth.Owner && (p.Account == l.owner || !canSwitch):
		return Account{}, nil
	case p.Proof != auth.Owner && p.Proof != auth.Local && p.Proof != auth.Trusted:
		return Account{}, auth.Denied("%s has proved no Unix account to run programs under", p.User)
	case canSwitch && p.Account == "":
		return findAccount(strangerAccount)
	case canSwitch:
		return findAccount(p.Account)
	case p.Proof == auth.Trusted || p.Account == l.owner:
		return Account{}, nil
	}
	return Account{}, auth.Denied("this node runs as %s and cannot switch to %s, so it runs no programs for that user. "+
		"Start the node as root, or use the built-in jobs", l.owner, p.Account)
}

func findAccount(name string) (Account, error) {
	unix, err := lookUp(name)
	if err != nil {
		return Account{}, fmt.Errorf("cannot run programs as %s: %w. Create that Unix account on every node", name, err)
	}
	if unix.UID == 0 {
		return Account{}, auth.Denied("the account %s is root on this node, and only the owner's programs may run as root", name)
	}
	return Account{name: name, unix: unix}, nil
}

// lookUp also takes a bare uid, which is what auth.AccountName gives for a uid with no name.
func lookUp(name string) (*platform.Account, error) {
	found, err := user.Lookup(name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		if name == strangerAccount {
			return &platform.Account{UID: nobodyID, GID: nobodyID}, nil
		}
		if uid, err := parseID(name); err == nil {
			if other, err := user.LookupId(name); err == nil {
				return nil, fmt.Errorf("that uid belongs to %s here", other.Username)
			}
			return &platform.Account{UID: uid, GID: nobodyID}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return &platform.Account{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err
}
