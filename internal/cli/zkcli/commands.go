package zkcli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

type command struct {
	usage            string
	switches, valued string // the letters of its flags
	least, most      int    // arguments
	run              func(*shell, *call) error

	takesPath bool // as its first argument
	anyWords  bool // it parses nothing
	local     bool // it needs no session
	keepsCode bool // its own success leaves the exit code as it is
}

func commands() map[string]*command {
	onPath := func(usage, switches, valued string, least, most int, run func(*shell, *call) error) *command {
		return &command{usage: usage, switches: switches, valued: valued, least: least, most: most, run: run, takesPath: true}
	}
	return map[string]*command{
		"create":               onPath("[-s] [-e] [-c] [-t ttl] path [data] [acl]", "sec", "t", 1, 3, (*shell).create),
		"set":                  onPath("path data [-s] [-v version] [-b]", "sb", "v", 2, 3, (*shell).set),
		"delete":               onPath("[-v version] path", "", "v", 1, 2, (*shell).delete),
		"deleteall":            onPath("path [-b batch size]", "", "b", 1, 1, (*shell).deleteAll),
		"rmr":                  onPath("path", "", "", 1, 1, (*shell).rmr),
		"setAcl":               onPath("[-s] [-v version] [-R] path acl", "sR", "v", 2, 2, (*shell).setACL),
		"get":                  onPath("[-s] [-w] [-b] [-x] path", "swbx", "", 1, 2, (*shell).get),
		"ls":                   onPath("[-s] [-w] [-R] path", "swR", "", 1, 2, (*shell).ls),
		"ls2":                  onPath("path [watch]", "", "", 1, 2, (*shell).ls2),
		"stat":                 onPath("[-w] path", "w", "", 1, 2, (*shell).stat),
		"getAcl":               onPath("[-s] path", "s", "", 1, 1, (*shell).getACL),
		"getAllChildrenNumber": onPath("path", "", "", 1, 1, (*shell).countDescendants),
		"getEphemerals":        onPath("path", "", "", 0, 1, (*shell).ephemerals),
		"sync":                 onPath("path", "", "", 1, 1, (*shell).sync),
		"addWatch":             onPath("[-m mode] path # optional mode is one of [PERSISTENT, PERSISTENT_RECURSIVE] - default is PERSISTENT_RECURSIVE", "", "m", 1, 1, (*shell).addWatch),
		"removewatches":        onPath("path [-c|-d|-a] [-l]", "cdpral", "", 1, 1, (*shell).removeWatches),
		"setquota":             onPath("-n|-b|-N|-B val path", "", "nbNB", 1, 1, (*shell).setQuota),
		"listquota":            onPath("path", "", "", 1, 1, (*shell).listQuota),
		"delquota":             onPath("[-n|-b|-N|-B] path", "nbNB", "", 1, 1, (*shell).deleteQuota),

		"config":  {usage: "[-c] [-w] [-s]", switches: "cws", run: (*shell).printConfig},
		"addauth": {usage: "scheme auth", least: 1, most: 2, run: (*shell).addAuth},
		"whoami":  {run: (*shell).whoAmI},
		"close":   {run: (*shell).close},

		"connect":      {usage: "host:port", most: 1, local: true, run: (*shell).reconnect},
		"history":      {local: true, run: (*shell).printHistory},
		"redo":         {usage: "cmdno", least: 1, most: 1, local: true, keepsCode: true, run: (*shell).redo},
		"printwatches": {usage: "on|off", most: 1, local: true, run: (*shell).printWatches},
		"quit":         {local: true, keepsCode: true, run: (*shell).stop},
		"version":      {local: true, run: (*shell).printVersion},
		"help":         {anyWords: true, local: true, run: (*shell).printHelp},
		"reconfig": {usage: "# not supported", anyWords: true, local: true, run: func(*shell, *call) error {
			return failure("reconfig is not supported. Add a member with `hyrax up --join`, and remove one with `hyrax admin remove`")
		}},
	}
}

func commandList() string {
	var list strings.Builder
	all := commands()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&list, "\t%s %s\n", name, all[name].usage)
	}
	return list.String()
}

func (s *shell) printHelp(*call) error {
	fmt.Fprint(s.out, commandList())
	return nil
}

func (s *shell) printVersion(*call) error {
	fmt.Fprintln(s.out, "ZooKeeper CLI version: 3.9.6-hyrax")
	return nil
}

// A failure is a message as zkCli would print it.
type failure string

func (f failure) Error() string { return string(f) }

// messages holds what zkCli says of a code, before the path.
var messages = map[wire.Code]string{
	wire.NoNode: "Node does not exist: ", wire.NoChildrenForEphemerals: "Ephemerals cannot have children: ", wire.NodeExists: "Node already exists: ",
	wire.NotEmpty: "Node not empty: ", wire.InvalidACL: "Acl is not valid : ", wire.NoAuth: "Insufficient permission : ", wire.BadArguments: "Arguments are not valid : ",
	wire.BadVersion: "version No is not valid : ", wire.QuotaExceeded: "Quota has exceeded : ",
	wire.NoWatcher: "KeeperErrorCode = No such watcher for ", wire.SessionExpired: "KeeperErrorCode = Session expired for ",
}

// explain words the error of a call on a path.
func explain(err error, path string) error {
	if _, worded := errors.AsType[failure](err); worded {
		return err
	} else if code, _ := errors.AsType[wire.Code](err); messages[code] != "" {
		return failure(messages[code] + path)
	} else if code == wire.AuthRequired {
		return fmt.Errorf("%w. Set %s and %s", err, userVariable, passwordVariable)
	} else if errors.Is(err, client.ErrConnectionLoss) {
		return failure("KeeperErrorCode = ConnectionLoss for " + path)
	}
	return err
}
