// Package queues describes how a cluster is shared, and reads that from Apache's
// fair-scheduler.xml, capacity-scheduler.xml and yarn-site.xml. All three policies
// come down to the same plain Config.
package queues

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// The policies.
const (
	Fair     = "fair"
	Capacity = "capacity"
	FIFO     = "fifo"
)

// An Order says which of a queue's applications or children is served next.
type Order string

// The orders.
const (
	ByArrival  Order = "fifo"
	ByMemory   Order = "fair" // whichever holds the least memory
	ByDominant Order = "drf"  // whichever has the smallest share of the resource that it uses most
)

const (
	// Unlimited is a count that is no limit.
	Unlimited = math.MaxInt32
	// Never is a timeout that does not end.
	Never = time.Duration(math.MaxInt64)
	// DefaultQueue takes the applications that name no queue, unless a rule says otherwise.
	DefaultQueue = "root.default"

	maxFileSize = 4 << 20
	maxDepth    = 32
	maxPathSize = 1024
)

// Config is not changed once a scheduler has it.
type Config struct {
	Policy string
	Root   *Queue
	Rules  []Rule // tried in order

	MaxPriority        int
	UserMaxRunningApps map[string]int
	// DefaultUserMaxRunningApps is for the users that UserMaxRunningApps lacks.
	DefaultUserMaxRunningApps int

	IgnoreACLs bool
	Admins     ACL // of every queue

	// An application waits NodeDelay for a node that has its input, and RackDelay more for that node's rack.
	NodeDelay, RackDelay time.Duration
	Preemption           Preemption

	ownRules bool // the file gave the rules, so yarn-site.xml does not
}

// Preemption takes containers from those who have more than their share.
type Preemption struct {
	Enabled      bool
	WithinQueues bool          // also between the applications of one queue
	Utilization  float64       // nothing is taken while less of the cluster is in use
	Grace        time.Duration // between the warning and the end
}

// An Amount of one resource is a number of megabytes or cores, or else a fraction of the cluster.
type Amount struct{ Fixed, Fraction float64 }

// Of returns the amount in a cluster that has total.
func (a Amount) Of(total int) float64 { return a.Fixed + a.Fraction*float64(total) }

// A Share is a part of the cluster.
type Share struct{ Memory, Cores Amount }

// Everything is the whole cluster.
var Everything = Share{Amount{Fraction: 1}, Amount{Fraction: 1}}

func (s Share) times(f float64) Share {
	return Share{Amount{s.Memory.Fixed * f, s.Memory.Fraction * f}, Amount{s.Cores.Fixed * f, s.Cores.Fraction * f}}
}

// A Queue holds either applications or other queues. Limits and ACLs cover all that is below it.
type Queue struct {
	Name     string
	Parent   bool
	Children []*Queue
	// NewLeaf and NewParent describe the children that rules may create. Without them none are.
	NewLeaf, NewParent *Queue
	MaxChildren        int // that rules create

	Stopped            bool
	Submit, Administer ACL

	Order    Order
	Weight   float64
	Min, Max Share

	MaxContainerMB, MaxContainerCores int
	MaxApps                           int // more are refused
	MaxRunningApps                    int // more wait
	MaxRunningTasks                   int // containers other than masters
	MasterShare                       float64
	DefaultPriority                   int

	// A user may hold UserFactor times Min, if both are above 0. While others wait, a user
	// may hold an equal part of the queue, or UserShare of it if that is more.
	UserFactor, UserShare float64
	UserWeights           map[string]float64
	MaxAppsPerUser        int

	Protected bool // from preemption
	// The queue preempts others after MinTimeout below Min, or FairTimeout below FairThreshold of its fair share.
	MinTimeout, FairTimeout time.Duration
	FairThreshold           float64
}

// NewQueue returns a leaf with no guarantee and no limit but on its masters.
func NewQueue(name string) *Queue {
	return &Queue{
		Name: name, Order: ByDominant, Weight: 1, Max: Everything, MasterShare: 0.5, UserShare: 1,
		MaxChildren: Unlimited, MaxContainerMB: Unlimited, MaxContainerCores: Unlimited,
		MaxApps: Unlimited, MaxAppsPerUser: Unlimited, MaxRunningApps: Unlimited, MaxRunningTasks: Unlimited,
		MinTimeout: Never, FairTimeout: Never, FairThreshold: 0.5,
	}
}

// Default shares one queue fairly. Everyone may submit to it, and only the superuser administers it.
func Default() *Config {
	c, _ := Parse(Fair, nil) // an empty file has no faults
	return c
}

// Parse reads the policy's file, which may be empty.
func Parse(policy string, file []byte) (*Config, error) {
	c := &Config{
		Policy: policy, MaxPriority: Unlimited, DefaultUserMaxRunningApps: Unlimited, UserMaxRunningApps: map[string]int{},
		NodeDelay: 100 * time.Millisecond, RackDelay: 100 * time.Millisecond,
		Preemption: Preemption{Grace: 15 * time.Second},
		Rules:      []Rule{{Queue: Specified, Otherwise: Reject}, {Queue: DefaultQueue, Otherwise: Reject}},
	}
	var err error
	switch policy {
	case Fair:
		err = c.readFair(file)
	case Capacity:
		err = c.readCapacity(file)
	case FIFO:
		c.Root = NewQueue("root")
		c.Root.Parent, c.Root.Submit, c.Root.Children = true, ACL{All: true}, []*Queue{NewQueue("default")}
		c.Root.Children[0].Order = ByArrival
	default:
		return nil, fmt.Errorf("there is no scheduling policy %q: use %s, %s or %s", policy, Fair, Capacity, FIFO)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileNames[policy], err)
	}
	return c, nil
}

// CheckPath refuses a dotted path that cannot name a queue.
func CheckPath(path string) error {
	names := strings.Split(path, ".")
	switch {
	case len(path) > maxPathSize || len(names) > maxDepth:
		return fmt.Errorf("a queue's path may have at most %d bytes and %d levels", maxPathSize, maxDepth)
	case slices.Contains(names, "") || strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }):
		return fmt.Errorf("%q cannot name a queue: use names without spaces, joined by single dots", path)
	}
	return nil
}

func checkChild(parent *Queue, path, name string) error {
	switch {
	case strings.Contains(name, "."):
		return fmt.Errorf("the queue name %q has a dot: nest one queue in the other", name)
	case slices.ContainsFunc(parent.Children, func(q *Queue) bool { return q.Name == name }):
		return fmt.Errorf("the queue %s.%s is given twice: keep one", path, name)
	}
	return CheckPath(path + "." + name)
}

// An ACL lists who may do something. The zero value lets nobody.
type ACL struct {
	All           bool
	Users, Groups []string
}

// ParseACL reads "*" or "user,user group,group". Text that begins with a space has only groups.
func ParseACL(text string) ACL {
	if strings.ContainsAny(text, "\r\n") { // an editor has put the value on a line of its own
		text = strings.TrimSpace(text)
	}
	users, groups, _ := strings.Cut(text, " ")
	acl := ACL{Users: conf.SplitList(users), Groups: conf.SplitList(groups)}
	acl.All = slices.Contains(acl.Users, "*") || slices.Contains(acl.Groups, "*")
	return acl
}

// Allows reports whether the list has the user or one of the groups.
func (a ACL) Allows(user string, groups []string) bool {
	return a.All || slices.Contains(a.Users, user) || slices.ContainsFunc(a.Groups, func(g string) bool { return slices.Contains(groups, g) })
}

// The variables of a Rule's Queue.
const (
	Specified      = "%specified" // the rule is skipped if the application names no queue
	UserName       = "%user"
	PrimaryGroup   = "%primary_group"
	SecondaryGroup = "%secondary_group" // the first that has a queue
)

// A Fallback says what happens when a rule's queue does not exist.
type Fallback uint8

// The fallbacks.
const (
	Skip Fallback = iota
	Reject
	UseDefault
)

// A Rule chooses a new application's queue.
type Rule struct {
	User, Group          string // if set, the rule is only for them
	Queue                string // a path whose parts may be variables; empty rejects the application
	Create, CreateParent bool
	Otherwise            Fallback
	Default              string // for UseDefault
}
