package scheduler

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

var start = time.Unix(1_700_000_000, 0)

// A script has three commands. "fair" and "capacity" configure: their arguments are site settings, and their
// input is the inside of fair-scheduler.xml, or lines of name=value. "schedule" applies the changes on its
// input lines, lets the time in "after" pass, and prints the events. "show" answers the questions on its lines.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s, now := New(queues.Default()), start
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			switch d.Cmd {
			case "schedule":
				for line := range strings.Lines(d.Input) {
					change(t, s, parseLine(line))
				}
				var after time.Duration
				d.MaybeScanArgs(t, "after", &after)
				now = now.Add(after)
				for _, e := range s.Schedule(now) {
					outcome := map[Kind]string{Granted: fmt.Sprint("node ", e.Node), Lost: "lost", Refused: "refused: " + e.Reason, Warned: "warned", Preempted: e.Reason}[e.Kind]
					fmt.Fprintf(&out, "%s/%d: %s\n", e.App, e.Request, outcome)
				}
				if deadline, due := s.Deadline(); due {
					fmt.Fprintln(&out, "again in", deadline.Sub(now))
				}
				checkBooks(t, s)
			case "show":
				for line := range strings.Lines(d.Input) {
					fmt.Fprintln(&out, answer(t, s, parseLine(line)))
				}
			default:
				site := conf.Settings{}
				for _, arg := range d.CmdArgs {
					site.Set(arg.Key, arg.Vals[0])
				}
				s.Configure(configure(t, d.Cmd, d.Input, site))
			}
			return out.String()
		})
	})
}

type fataler interface{ Fatalf(string, ...any) }

func configure(t fataler, policy, text string, site conf.Settings) *queues.Config {
	file := []byte("<allocations>" + text + "</allocations>")
	if policy == queues.Capacity {
		properties := conf.Settings{}
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			properties.Set("yarn.scheduler.capacity."+name, value)
		}
		file = properties.XML()
	}
	config, err := queues.Parse(policy, file)
	if err == nil {
		err = config.ApplySite(site)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return config
}

type scriptLine struct {
	verb, subject string
	values        map[string]string
}

func parseLine(line string) scriptLine {
	words := append(strings.Fields(line), "")
	l := scriptLine{words[0], words[1], map[string]string{}}
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(word, "=")
		l.values[name] = value
	}
	return l
}

func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (l scriptLine) nodes(name string) (ids []NodeID) {
	for _, id := range conf.SplitList(l.values[name]) {
		ids = append(ids, NodeID(atoi(id)))
	}
	return ids
}

func (l scriptLine) user() User {
	return User{Name: cmp.Or(l.values["user"], "ann"), Groups: conf.SplitList(l.values["groups"]), Super: l.values["user"] == "root"}
}

// A subject such as a/1-3 stands for three requests.
func change(t *testing.T, s *Scheduler, l scriptLine) {
	subject, ids, _ := strings.Cut(l.subject, "/")
	first, last, _ := strings.Cut(ids, "-")
	r := Request{
		Size: Resource{atoi(l.values["mb"]), atoi(cmp.Or(l.values["cores"], "1"))}, Priority: atoi(l.values["priority"]),
		Prefer: append(l.nodes("prefer"), l.nodes("only")...), Racks: conf.SplitList(l.values["racks"]),
	}
	_, r.Only = l.values["only"]
	if _, r.Master = l.values["master"]; r.Master {
		r.Size.VCores = 0
	}
	for r.ID = uint64(atoi(first)); r.ID <= uint64(atoi(cmp.Or(last, first))); r.ID++ {
		switch l.verb {
		case "node":
			s.AddNode(Node{NodeID(atoi(subject)), r.Size, l.values["rack"]})
		case "lose":
			s.RemoveNode(NodeID(atoi(subject)))
		case "app":
			s.AddApp(App{ID: subject, Submitted: int64(atoi(l.values["at"])), User: l.user(), Queue: l.values["queue"], Priority: r.Priority})
		case "move":
			s.MoveApp(subject, l.values["queue"])
		case "raise":
			s.SetPriority(subject, r.Priority)
		case "avoid":
			s.Avoid(subject, l.nodes("nodes"))
		case "finish":
			s.RemoveApp(subject)
		case "ask":
			s.Ask(subject, r)
		case "hold":
			s.Adopt(subject, r, l.nodes("on")[0])
		case "release":
			s.Release(subject, r.ID)
		default:
			t.Fatalf("unknown change %q", l.verb)
		}
	}
}

func answer(t *testing.T, s *Scheduler, l scriptLine) any {
	switch l.verb {
	case "waiting":
		return s.Waiting(l.subject)
	case "headroom":
		return s.Headroom(l.subject)
	case "largest":
		return s.Largest(l.subject)
	case "usage":
		return s.Usage(l.subject).Used
	case "administer":
		return s.MayAdminister(l.user(), l.subject)
	case "place":
		path, err := s.Place(l.user(), l.subject)
		if err != nil {
			return err
		}
		return path
	case "queues":
		return strings.TrimSpace(printQueues(s.Queues()))
	}
	t.Fatalf("unknown question %q", l.verb)
	return nil
}

func printQueues(q QueueInfo) string {
	text := fmt.Sprintf("%s: uses %d MB, fair %d MB, %d+%d apps", q.Path, q.Used.MemoryMB, q.FairShare.MemoryMB, q.ActiveApps, q.PendingApps)
	if q.Draining {
		text += ", draining"
	}
	text += "\n"
	for _, child := range q.Children {
		text += printQueues(child)
	}
	return text
}
