package hdfsadmin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
)

type fixture struct {
	*nodetest.Cluster
	t        *testing.T
	client   *hdfs.Client
	excludes string
}

func start(t *testing.T, nodes int) *fixture {
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_USER_NAME", "")
	f := &fixture{t: t, excludes: filepath.Join(t.TempDir(), "excludes")}
	f.Cluster = nodetest.Start(t, nodetest.Options{Nodes: nodes, Configure: func(_ int, config *node.Config) {
		config.Site.ExcludeFile, config.Site.DeadAfter = f.excludes, time.Second
	}})
	var err error
	f.client, err = hdfs.Connect(t.Context(), hdfs.Options{Cluster: f.Address()})
	f.must(err)
	t.Cleanup(func() { _ = f.client.Close() })
	return f
}

func (f *fixture) must(errs ...error) {
	f.t.Helper()
	if err := errors.Join(errs...); err != nil {
		f.t.Fatal(err)
	}
}

// run returns both outputs, and then the exit code.
func (f *fixture) run(main tool.Main, line string) string {
	var out bytes.Buffer
	code := main(f.t.Context(), tool.Env{Stdout: &out, Stderr: &out, Cluster: f.Address()}, strings.Fields(line))
	return fmt.Sprintf("%s[%d]", out.String(), code)
}

// expect runs a tool until its output fits a pattern.
func (f *fixture) expect(main tool.Main, line, pattern string) {
	f.t.Helper()
	for end := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if out := f.run(main, line); regexp.MustCompile("(?s)" + pattern).MatchString(out) {
			return
		} else if time.Now().After(end) {
			f.t.Fatalf("%s: the output does not fit %q:\n%s", line, pattern, out)
		}
	}
}

func TestFsckAfterALostNode(t *testing.T) {
	const blockSize = 512
	f, data := start(t, 3), clienttest.Data(60*blockSize)
	var parts []string
	for i := range 6 { // a lone replica stays on the node that its writer calls
		client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: f.NodeAddress(i % 3)})
		f.must(err)
		parts = append(parts, fmt.Sprint("/d/", i))
		w, err := client.CreateWith(parts[i], hdfs.CreateOptions{BlockSize: blockSize, Replication: 1})
		f.must(err)
		_, err = w.Write(data[i*10*blockSize:][:10*blockSize])
		f.must(err, w.Close(), client.Close())
	}
	f.must(f.client.Concat(parts[0], parts[1:]...), f.client.Rename(parts[0], "/d/once"), f.client.WriteFile("/d/thrice", data))
	f.expect(Fsck, "/d -files", `/d/once 30720 bytes, replicated: replication=1, 60 block\(s\):  OK.*is HEALTHY\n\[0]`)

	file, err := f.client.Open("/d/once")
	f.must(err)
	defer file.Close()
	victim := slices.IndexFunc([]int{0, 1, 2}, func(i int) bool { return f.ID(i).String() == file.Blocks()[10].Replicas[0].Node })
	runs, lost := [][]byte{nil}, 0
	for _, block := range file.Blocks() {
		if last := len(runs) - 1; block.Replicas[0].Node != f.ID(victim).String() {
			runs[last] = append(runs[last], data[block.Offset:][:blockSize]...)
		} else {
			runs, lost = append(runs, nil), lost+1
		}
	}
	runs = slices.DeleteFunc(runs, func(run []byte) bool { return run == nil })
	if len(runs) == 0 {
		t.Fatal("one node has every block")
	}
	address := regexp.MustCompile(`\[([^\[,]+),` + f.ID(victim).String()).FindStringSubmatch(f.run(Fsck, "/d/once -files -blocks -locations"))[1]
	f.Kill(victim)

	f.expect(Fsck, "/d", fmt.Sprintf(`/d/once: MISSING %d blocks.*/d/thrice:  Under replicated.*CORRUPT FILES:\t1\n.*is CORRUPT\n\[1]`, lost))
	f.expect(Fsck, "/ -list-corruptfileblocks", fmt.Sprintf(`blk_\d+\t/d/once\nThe filesystem under path '/' has %d CORRUPT blocks\n\[255]`, lost))
	f.expect(Fsck, "-blockId "+regexp.MustCompile(`blk_\d+`).FindString(f.run(Fsck, "/ -list-corruptfileblocks")), `belongs to: /d/once\n.*live Replica: 0`)
	f.expect(DFSAdmin, "-report -dead", `Dead datanodes \(1\):\n\nName: `+address)
	f.expect(HAAdmin, "-getAllServiceState", `(active.*){2}Failed to connect|active.*Failed to connect.*active`)
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + f.WebAddress((victim+1)%3) + "/fsck?path=/d&listcorruptfileblocks=1&ugi=" + f.client.User())
	f.must(err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); bytes.Count(page, []byte("\t/d/once\n")) != lost || !bytes.HasSuffix(page, []byte("has no more CORRUPT files\n")) {
		t.Errorf("over HTTP: %s", page)
	}

	f.expect(Fsck, "/d -move -delete", `/d/once: not deleted`)
	for i, want := range runs {
		if got, err := f.client.ReadFile(fmt.Sprint("/lost+found/d/once/", i)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("run %d has %d bytes, not the %d that are left: %v", i, len(got), len(want), err)
		}
	}
	f.must(os.WriteFile(f.excludes, []byte(address+"\r\n"), 0o644))
	f.expect(DFSAdmin, "-refreshNodes", `Refresh nodes successful\n\[0]`)
	f.expect(Fsck, "/d -delete", `Total files:\t1\n.*is HEALTHY`)
}

func TestOpenFilesAndRefusals(t *testing.T) {
	f := start(t, 1)
	w, err := f.client.Create("/tmp/open")
	f.must(err)
	_, err = w.Write([]byte("x"))
	f.must(err, w.Sync())
	f.expect(DFSAdmin, "-listOpenFiles -path /tmp", `Open File Path\n.*DFSClient.* /tmp/open\n\[0]`)
	f.expect(Fsck, "/", `Files currently being written: 1.*is HEALTHY`)
	f.expect(Fsck, "/ -openforwrite -files -blocks", `OPENFORWRITE.*Under Construction Block`)
	f.must(w.Close())
	f.expect(Fsck, "/none", `No such file or directory\n\[255]`)
	f.expect(Fsck, "/ -storagepolicies", `does not support the option -storagepolicies`)
	f.expect(DFSAdmin, "-allowSnapshot /", `^allowSnapshot: Hyrax does not have this command.*\[255]`)
	f.expect(DFSAdmin, "-setSpaceQuota 1g -storageType SSD /", `no storage types.*\[255]`)
	f.expect(HAAdmin, "-getServiceState nn1", `give one of node1.*\[255]`)
	f.expect(HAAdmin, "-checkHealth node1", `^\[0]`)
	f.expect(Balancer, "-threshold NaN", `give a percentage.*\[251]`)
	f.expect(Balancer, "-threshold 5 -bandwidth 10m", `The cluster is balanced.*\[0]`)

	f.must(f.client.Mkdir("/private", 0o700))
	t.Setenv("HADOOP_USER_NAME", "ann")
	f.expect(Fsck, "/tmp", `is HEALTHY`)
	f.expect(Fsck, "/", `Permission denied.*FAILED.*\[255]`)
	f.expect(DFSAdmin, "-safemode enter", `(?i)superuser.*\[255]`)
}

func FuzzArguments(f *testing.F) {
	f.Add("/ -files -blockId blk_1 blk_2 -threshold 5")
	f.Fuzz(func(t *testing.T, line string) {
		if options, err := parseFsck(strings.Split(line, " ")); err == nil && options.Path == "" {
			t.Errorf("%q gives no path", line)
		}
		if request, err := parseBalancer(strings.Split(line, " ")); err == nil && !(request.Threshold > 0) {
			t.Errorf("%q gives %+v", line, request)
		}
	})
}
