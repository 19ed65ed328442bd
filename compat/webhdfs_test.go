//go:build compat

package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	colinmarc "github.com/colinmarc/hdfs/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/auth"
)

var awkwardNames = []string{"a+b", "a b", "100%", "a%2Bb", "a;b", "a#b", "a?b&c=d", "数据 文件"}

// marked returns the lines of a program's output that start with "> ".
func marked(output string) (lines []string) {
	for line := range strings.Lines(output) {
		if rest, found := strings.CutPrefix(line, "> "); found {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}

// checkAnswers compares lines with a file of Apache's, or records them there.
func checkAnswers(t *testing.T, name string, got []string, record bool) {
	t.Helper()
	if record {
		writeText(t, hdfsFixture(name), strings.Join(got, "\n")+"\n")
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(readText(t, hdfsFixture(name))), "\n"), got); diff != "" {
		t.Errorf("-Apache +got:\n%s", diff)
	}
}

func TestContractAndWebHDFS(t *testing.T) {
	server := startHyrax(t)
	t.Run("contract", func(t *testing.T) { checkContract(t, server, false) })
	t.Run("requests", func(t *testing.T) { checkRequests(t, false) })
	t.Run("checksums", func(t *testing.T) { checkChecksums(t, server, connectHDFS(t, "127.0.0.1"), false) })
}

func TestContractOnApache(t *testing.T) {
	if testing.Short() {
		t.Skip("it checks only the expected answers")
	}
	checkContract(t, startApache(t, harness.Apache{HDFSOnly: true}), *recordApache)
}

// checkContract allows only the failures that Apache's own cluster has, which are all over WebHDFS.
func checkContract(t *testing.T, server *harness.Server, record bool) {
	output := run(t, server.Hadoop(hdfsFixture("Contract.java"), "hdfs://127.0.0.1:8020", "webhdfs://127.0.0.1:9870"))
	got := marked(output)
	if record {
		checkAnswers(t, "contract.txt", slices.Sorted(slices.Values(got)), true)
	}
	allowed, finished := strings.Split(readText(t, hdfsFixture("contract.txt")), "\n"), false
	for _, line := range got {
		var passed, failed int
		if _, err := fmt.Sscanf(line, "webhdfs: %d passed, %d failed, 0 skipped", &passed, &failed); err == nil {
			t.Log(line)
			finished = passed+failed == 132
		} else if !slices.Contains(allowed, line) {
			t.Error(line)
		}
	}
	if t.Failed() || !finished {
		t.Fatal(output)
	}
}

// accidental matches what differs between two runs, or two clusters.
var accidental = regexp.MustCompile(`"(accessTime|modificationTime)":\d{10,}|"fileId":\d+|"replicationFallbacks":[^\]]*\]|"message":("(\\.|[^"\\])*"|null)`)

// checkRequests sends each line of a script, "METHOD URL BODY", and follows redirects.
func checkRequests(t *testing.T, record bool) {
	var answers []string
	for line := range strings.Lines(readText(t, hdfsFixture("webhdfs_requests.txt"))) {
		method, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		target, body, _ := strings.Cut(rest, " ")
		url := "http://127.0.0.1:9870/webhdfs/v1" + target
		if !strings.Contains(target, "user.name") {
			url += "&user.name=" + auth.AccountName(uint32(os.Geteuid()))
		}
		status, answer := fetch(t, method, url, body)
		var value any
		if json.Unmarshal([]byte(answer), &value) == nil {
			sorted, _ := json.Marshal(value)
			answer = accidental.ReplaceAllStringFunc(string(sorted), func(field string) string { return strings.Split(field, ":")[0] })
		}
		answers = append(answers, strings.TrimSpace(fmt.Sprint(method, " ", target, " -> ", status, " ", answer)))
	}
	checkAnswers(t, "webhdfs_answers.txt", answers, record)
}

func fetch(t *testing.T, method, url, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	succeed(t, err)
	response, err := http.DefaultClient.Do(request)
	succeed(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	succeed(t, err)
	return response.StatusCode, string(answer)
}

func TestAwkwardNamesThroughAPortForward(t *testing.T) {
	webPython, err := harness.PythonWith("webhdfs")
	succeed(t, err)
	server := startHyrax(t, "--advertise", "127.0.0.1,hdfs=18020,data=19866")
	names, blocks := forward(t, "127.0.0.1:18020", "127.0.0.1:8020"), forward(t, "127.0.0.1:19866", "127.0.0.1:9866")
	web := forward(t, "127.0.0.1:19870", "127.0.0.1:9870") // of which the node knows nothing

	run(t, server.Command(webPython, append([]string{hdfsFixture("webhdfs_clients.py"), "localhost", "19870"}, awkwardNames...)...))
	_, location := fetch(t, http.MethodPut, "http://localhost:19870/webhdfs/v1/f?op=CREATE&noredirect=true", "")
	if !strings.Contains(location, `"http://localhost:19870/`) || web.Load() == 0 {
		t.Errorf("the forwarder saw %d connections, and a redirect goes to %s", web.Load(), location)
	}

	client, err := colinmarc.NewClient(colinmarc.ClientOptions{Addresses: []string{"127.0.0.1:18020"}, User: "root"})
	succeed(t, err)
	defer client.Close()
	succeed(t, client.Mkdir("/go", 0o755))
	for _, name := range awkwardNames {
		w, err := client.Create("/go/" + name)
		succeed(t, err)
		_, err = w.Write([]byte(name))
		succeed(t, err, w.Close())
		w, err = client.Append("/go/" + name)
		succeed(t, err)
		_, err = w.Write([]byte("-more"))
		succeed(t, err, w.Close())
		for _, dir := range []string{"/hdfs/", "/fsspec/", "/go/"} {
			if got, err := client.ReadFile(dir + name); err != nil || string(got) != name+"-more" {
				t.Errorf("%s%s holds %q, %v", dir, name, got, err)
			}
		}
	}
	if names.Load() == 0 || blocks.Load() == 0 {
		t.Errorf("the forwarders saw %d RPC and %d data connections", names.Load(), blocks.Load())
	}

	copier := server.Hadoop("fs", "-cp", "webhdfs://localhost:19870/go", "webhdfs://localhost:19870/java")
	copier.Env = append(copier.Env, "LC_ALL=C.UTF-8")
	run(t, copier)
	for _, name := range awkwardNames {
		if got, err := client.ReadFile("/java/" + name); err != nil || string(got) != name+"-more" {
			t.Errorf("the copy of %s holds %q, %v", name, got, err)
		}
	}
}
