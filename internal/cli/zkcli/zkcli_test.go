package zkcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func want(t *testing.T, cluster *nodetest.Cluster, code int, text, input string, args ...string) {
	t.Helper()
	var output strings.Builder
	shared := &sharedWriter{to: &output}
	got := Main(t.Context(), tool.Env{Stdin: strings.NewReader(input), Stdout: shared, Stderr: shared, Cluster: cluster.Address()}, args)
	if got != code || !strings.Contains(output.String(), text) {
		t.Errorf("%q gave status %d, want %d and %q:\n%.2000s", args, got, code, text, &output)
	}
}

func TestInput(t *testing.T) {
	cluster := nodetest.Start(t, nodetest.Options{SimulatedDisk: true})
	want(t, cluster, 0, "Created /a\nx y\n", "\uFEFFcreate /a 'x y'\r\n\r\n \t\r\nget /a")
	want(t, cluster, 1, "is over the limit of 1048575; keep large data in HDFS\nNode does not exist: /b\n", "create /b "+strings.Repeat("x", 2<<20)+"\nget /b\n")

	var script strings.Builder
	for i := range 150 { // their deletes do not fit in one request
		fmt.Fprint(&script, "create /a/", strings.Repeat("n", 10_000), i, "\n")
	}
	want(t, cluster, 0, "\n[zookeeper]\n", script.String()+"deleteall /a\nls /\n")
}

func TestUnfinishedImportIsNotServed(t *testing.T) {
	cluster := nodetest.Start(t, nodetest.Options{SimulatedDisk: true})
	nodes := []tree.Imported{{Path: "/"}, {Path: "/zookeeper"}, {Path: "/zookeeper/config"}, {Path: wire.QuotaRoot}}
	for i := range 2500 {
		nodes = append(nodes, tree.Imported{Path: fmt.Sprint("/", i)})
	}
	found, err := locate.Find(t.Context(), locate.Options{Cluster: cluster.Address()})
	if err != nil {
		t.Fatal(err)
	}
	node := found.NewClient(zookeeper.ImportMethod.Protocol)
	defer node.Close()
	importFor := func(calls int) error {
		return zookeeper.Import(t.Context(), rpc.CallerFunc(func(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
			if calls--; calls < 0 {
				return nil, io.ErrUnexpectedEOF
			}
			return node.Invoke(ctx, protocol, method, request)
		}), nodes, 1<<32)
	}
	early, err := client.Connect(t.Context(), client.Config{Servers: cluster.ZooKeeper()})
	if err != nil {
		t.Fatal(err)
	}
	defer early.Close()

	if err := zookeeper.Import(t.Context(), node, []tree.Imported{{Path: "/large", Data: make([]byte, 1<<20)}}, 1); err == nil || !strings.Contains(err.Error(), "/large has") {
		t.Errorf("a large node gave %v", err)
	}
	if err := importFor(2); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	if <-early.Done(); early.State() != client.Expired {
		t.Errorf("a session from before the import ended with %v", early.Err())
	}
	cluster.PowerCut()
	want(t, cluster, 1, "the server closed the connection", "", "ls", "/")
	for began := time.Now(); !strings.Contains(cluster.Log(), "an import has not finished"); time.Sleep(time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal("the log does not say why")
		}
	}
	want(t, cluster, 0, "", "", "import", "-cancel")
	want(t, cluster, 0, "\n[zookeeper]\n", "", "ls", "/")

	if err := importFor(4); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	if err := importFor(100); err != nil {
		t.Fatal(err)
	}
	if err := importFor(100); err == nil || !strings.Contains(err.Error(), "needs an empty tree") {
		t.Errorf("a second import gave %v", err)
	}
	want(t, cluster, 1, "no unfinished import", "", "import", "-cancel")
	cluster.PowerCut()
	want(t, cluster, 0, "\n2503\n", "", "getAllChildrenNumber", "/")
}

func FuzzLine(f *testing.F) {
	for _, line := range []string{`create -set5 /a "b c" 'world:anyone:r,ip:::1:w'`, "set -v", "ls -- -w", `get "`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, err := splitLine(line)
		if err != nil || len(words) == 0 {
			return
		}
		if plain := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(spaces, c) }); !strings.ContainsAny(line, `"'`) && !slices.Equal(words, plain) {
			t.Errorf("got %q", words)
		}
		if list, err := parseACL(words[len(words)-1]); err == nil && len(list) == 0 {
			t.Error("an empty ACL was taken")
		}
		if command := commands()[words[0]]; command != nil {
			if c, err := command.parse(words); err == nil && len(c.args) < command.least {
				t.Errorf("%q lacks an argument", c.args)
			}
		}
	})
}
