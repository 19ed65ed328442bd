//go:build compat

package compat

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/auth"
)

// otherUID is the account `daemon` on Debian.
const otherUID = 1

// asOtherUser makes cmd run under a Unix account that does not own the node.
func asOtherUser(t *testing.T, cmd *exec.Cmd, variables ...string) *exec.Cmd {
	t.Helper()
	if mapping, _ := os.ReadFile("/proc/self/uid_map"); strings.HasSuffix(strings.TrimSpace(string(mapping)), " 1") {
		t.Skip("switching user needs real root")
	}
	cmd.Dir, cmd.Env = "/", harness.Environment(append(variables, "HYRAX_CLUSTER=127.0.0.1")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: otherUID, Gid: otherUID}}
	return cmd
}

func refusedWith(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if output, err := harness.Output(cmd); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %q, %v; want a refusal with %q", output, err, want)
	}
}

func withInput(cmd *exec.Cmd, input string) *exec.Cmd {
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

func TestAnotherLocalUserIsOnlyThemselves(t *testing.T) {
	server, other := startHyrax(t), auth.AccountName(otherUID)
	run(t, withInput(server.Hyrax("fs", "-D", "fs.permissions.umask-mode=077", "-put", "-", "/tmp/private"), "secret"))

	for _, claim := range []string{"root", "hdfs"} {
		refusedWith(t, asOtherUser(t, server.Hyrax("fs", "-cat", "/tmp/private"), "HADOOP_USER_NAME="+claim), "may not act as")
	}
	refusedWith(t, asOtherUser(t, server.Hyrax("fs", "-cat", "/tmp/private")), "Permission denied")
	refusedWith(t, asOtherUser(t, server.Hyrax("token")), "only the node's owner")
	refusedWith(t, asOtherUser(t, server.Hyrax("down", "--cluster", "127.0.0.1")), "only the node's owner")

	run(t, withInput(asOtherUser(t, server.Hyrax("fs", "-put", "-", "mine")), "line\n"))
	if listing := run(t, server.Hyrax("fs", "-ls", "/user/"+other+"/mine")); !strings.Contains(listing, " "+other+" ") {
		t.Errorf("the file is not %s's: %s", other, listing)
	}
	run(t, asOtherUser(t, server.Hyrax("job", "streaming", "-input", "mine", "-output", "who", "-mapper", "id -un", "-reducer", "uniq")))
	if who := run(t, server.Hyrax("fs", "-cat", "/user/"+other+"/who/part-*")); strings.TrimSpace(who) != other {
		t.Errorf("%s's mapper ran as %q", other, who)
	}
	refusedWith(t, asOtherUser(t, server.Hyrax("job", "wordcount", "/tmp/private")), "Permission denied")
	refusedWith(t, asOtherUser(t, server.Hyrax("job", "wordcount", "file:"+filepath.Join(server.Dir, "data/store/identity"))), "ermission denied")
}

// Apache's client opens with SASL whenever it holds any token.
func TestStockClientWithTokens(t *testing.T) {
	server := startHyrax(t)
	file, err := os.ReadFile(filepath.Join(server.Dir, "data", "store", "identity"))
	var identity struct{ Secret []byte }
	if _, body, _ := bytes.Cut(file, []byte("\n")); err != nil || json.Unmarshal(body, &identity) != nil {
		t.Fatalf("cannot read the node's secret: %v", err)
	}
	issue := func(secret []byte) auth.Token {
		return auth.NewKeys(secret).IssueTask(auth.Principal{User: "alice"}, time.Now().Add(time.Hour))
	}
	client := func(kind string, token auth.Token, dir string) *exec.Cmd {
		encode := base64.StdEncoding.EncodeToString
		return server.Hadoop("testdata/TokenClient.java", "127.0.0.1:8020", kind, encode(token.Identifier), encode(token.Password), dir)
	}
	token := issue(identity.Secret)
	if owner := run(t, client(token.Kind, token, "/tmp/by-token")); owner != "alice" {
		t.Errorf("with alice's token the client is %q", owner)
	}
	if owner := run(t, client("UNRELATED", token, "/tmp/by-socket")); owner != "root" {
		t.Errorf("with an unrelated token the client is %q", owner)
	}
	refusedWith(t, client(token.Kind, issue([]byte("another cluster")), "/tmp/never"), "not issued by this cluster")
}

func TestStockClientInATaskIsTheSubmitter(t *testing.T) {
	server := startHyrax(t)
	asAlice := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Env = append(cmd.Env, "HADOOP_USER_NAME=alice")
		return cmd
	}
	jars, err := harness.Jars("hadoop")
	if err != nil {
		t.Fatal(err)
	}
	run(t, withInput(asAlice(server.Hyrax("fs", "-put", "-", "in")), "line\n"))
	// With no name to claim, only the token can make the client alice.
	mapper := `sh -c 'unset HADOOP_USER_NAME; java -cp "$HADOOP_CONF_DIR:$JARS" org.apache.hadoop.fs.FsShell -cp $mapreduce_map_input_file /tmp/copy'`
	run(t, asAlice(server.Hyrax("job", "streaming", "-D", "mapreduce.job.maps=1", "-input", "in", "-mapper", mapper, "-cmdenv", "JARS="+jars)))
	if listing := run(t, server.Hyrax("fs", "-ls", "/tmp/copy")); !strings.Contains(listing, " alice ") {
		t.Errorf("the copy is not alice's: %s", listing)
	}
}

// forward relays a port, and counts its connections.
func forward(t *testing.T, from, to string) *atomic.Int32 {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	connections := new(atomic.Int32)
	relay := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		_ = dst.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			connections.Add(1)
			if inner, err := net.Dial("tcp", to); err == nil {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	return connections
}

func TestStockClientBehindAPortForwarder(t *testing.T) {
	calls, blocks := forward(t, "127.0.0.9:18020", "127.0.0.1:8020"), forward(t, "127.0.0.9:19866", "127.0.0.1:9866")
	server := startHyrax(t, "--advertise", "127.0.0.9,hdfs=18020,data=19866")
	run(t, withInput(server.Hadoop("fs", "-put", "-", "/tmp/four"), "four"))
	if got := run(t, server.Hadoop("fs", "-cat", "/tmp/four")); got != "four" {
		t.Errorf("read %q", got)
	}
	if calls.Load() < 2 || blocks.Load() < 2 {
		t.Errorf("the forwarder saw %d RPC and %d data connections of two commands", calls.Load(), blocks.Load())
	}
}
