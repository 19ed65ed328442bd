package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"

	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// Each "schedule" in a script applies the changes on its input lines, and prints the events.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := New()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			for line := range strings.Lines(d.Input) {
				change(t, s, strings.Fields(line))
			}
			var out strings.Builder
			for _, e := range s.Schedule() {
				outcome := map[Kind]string{Granted: fmt.Sprint("node ", e.Node), Lost: "lost", Refused: "refused: " + e.Reason}[e.Kind]
				fmt.Fprintf(&out, "%s/%d: %s\n", e.App, e.Request, outcome)
			}
			return out.String()
		})
	})
}

func change(t *testing.T, s *Scheduler, words []string) {
	values := map[string]int{"cores": 1}
	for _, word := range words[2:] {
		name, text, _ := strings.Cut(word, "=")
		values[name], _ = strconv.Atoi(text)
	}
	subject, id, _ := strings.Cut(words[1], "/")
	node, _ := strconv.Atoi(subject)
	request := Request{Size: Resource{values["mb"], values["cores"]}, Priority: values["priority"], Only: values["only"] != 0}
	request.ID, _ = strconv.ParseUint(id, 10, 64)
	if prefer := values["prefer"] + values["only"]; prefer != 0 {
		request.Prefer = []NodeID{NodeID(prefer)}
	}
	switch words[0] {
	case "node":
		s.AddNode(Node{NodeID(node), request.Size})
	case "lose":
		s.RemoveNode(NodeID(node))
	case "app":
		s.AddApp(subject, int64(values["at"]))
	case "finish":
		s.RemoveApp(subject)
	case "ask":
		s.Ask(subject, request)
	case "hold":
		s.Adopt(subject, request, NodeID(values["on"]))
	case "release":
		s.Release(subject, request.ID)
	default:
		t.Fatalf("unknown change %q", words)
	}
}

// Whatever happens, no node is overcommitted, and no core idles while a request could use it.
func TestNoOvercommitAndNoIdling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const cores = 2
		s, live := New(), map[NodeID]bool{}
		s.AddApp("a", 0)
		var requests []Request
		placed, ended := map[uint64]NodeID{}, map[uint64]bool{}
		node := func(t *rapid.T) NodeID { return NodeID(rapid.IntRange(1, 3).Draw(t, "node")) }
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				id := node(t)
				live[id] = true
				s.AddNode(Node{id, Resource{1000, cores}})
			},
			"lose": func(t *rapid.T) {
				id := node(t)
				delete(live, id)
				s.RemoveNode(id)
			},
			"ask": func(t *rapid.T) {
				r := Request{uint64(len(requests)), Resource{100, 1}, rapid.IntRange(0, 2).Draw(t, "priority"), []NodeID{node(t)}, rapid.Bool().Draw(t, "only")}
				requests = append(requests, r)
				s.Ask("a", r)
			},
			"release": func(t *rapid.T) {
				if len(requests) == 0 {
					t.Skip()
				}
				id := rapid.SampledFrom(requests).Draw(t, "request").ID
				ended[id] = true
				s.Release("a", id)
			},
			"": func(t *rapid.T) {
				for _, e := range s.Schedule() {
					if ended[e.Request] || (placed[e.Request] != 0) != (e.Kind == Lost) {
						t.Fatalf("unexpected %+v", e)
					}
					placed[e.Request], ended[e.Request] = e.Node, e.Kind != Granted
				}
				used := map[NodeID]int{}
				running := slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return ended[r.ID] })
				for _, r := range running {
					if on := placed[r.ID]; on != 0 {
						if used[on]++; !live[on] || used[on] > cores || (r.Only && on != r.Prefer[0]) {
							t.Fatalf("%+v may not be on node %d", r, on)
						}
					}
				}
				for _, r := range running {
					for id := range live {
						if placed[r.ID] == 0 && used[id] < cores && (!r.Only || id == r.Prefer[0]) {
							t.Fatalf("%+v waits while node %d has room", r, id)
						}
					}
				}
			},
		})
	})
}
