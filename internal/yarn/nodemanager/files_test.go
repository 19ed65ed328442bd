//go:build linux

package nodemanager_test

import (
	"archive/zip"
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	file, archive, pattern       = yarnpb.LocalResourceTypeProto_FILE, yarnpb.LocalResourceTypeProto_ARCHIVE, yarnpb.LocalResourceTypeProto_PATTERN
	public, private, application = yarnpb.LocalResourceVisibilityProto_PUBLIC, yarnpb.LocalResourceVisibilityProto_PRIVATE, yarnpb.LocalResourceVisibilityProto_APPLICATION
)

type resource = *yarnpb.StringLocalResourceMapProto

var superuser = auth.Principal{User: auth.AccountName(uint32(os.Geteuid())), Super: true}

func describe(link, scheme, path string, info fs.FileInfo, kind yarnpb.LocalResourceTypeProto, visibility yarnpb.LocalResourceVisibilityProto) resource {
	return &yarnpb.StringLocalResourceMapProto{Key: &link, Value: &yarnpb.LocalResourceProto{
		Resource: &yarnpb.URLProto{Scheme: &scheme, File: &path}, Timestamp: new(info.ModTime().UnixMilli()), Type: &kind, Visibility: &visibility,
	}}
}

func (f *fixture) put(path, content string) {
	must(f.t, f.files(superuser).WriteFile(path, []byte(content)))
}

func (f *fixture) resource(link, path string, kind yarnpb.LocalResourceTypeProto, visibility yarnpb.LocalResourceVisibilityProto) resource {
	info, err := f.files(superuser).Stat(path)
	must(f.t, err)
	r := describe(link, "hdfs", path, info, kind, visibility)
	r.Value.Resource.Host, r.Value.Resource.Port = new("ours"), new(int32(8020))
	return r
}

func zipOf(names ...string) string {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, name := range names {
		_, _ = writer.Create(name)
	}
	_ = writer.Close()
	return packed.String()
}

func TestResources(t *testing.T) {
	f := start(t, conf.Settings{})
	for _, name := range []string{"/in/job.jar", "/in/conf.ZIP", "/in/libs/a.jar", "/in/libs/b.jar"} {
		f.put(name, zipOf("lib/x", "classes/y", "Main.class", "not/lib/z"))
	}
	f.put("/in/tool", "#!/bin/sh\necho ran")
	jar := f.resource("job.jar", "/in/job.jar", pattern, application)
	jar.Value.Pattern = new("(?:classes/|lib/).*")
	equal(t, f.run(f.grant(alice, 1), script(`find -L * -type f | LC_ALL=C sort | xargs; deep/er/tool`, jar,
		f.resource("conf", "/in/conf.ZIP", archive, private), f.resource("deep/er/tool", "/in/tool", file, public),
		f.resource("plain", "/in/tool", archive, public), f.resource("libs/*", "/in/libs", file, private))),
		"a.jar b.jar conf/Main.class conf/classes/y conf/lib/x conf/not/lib/z container_tokens deep/er/tool "+
			"job.jar/classes/y job.jar/job.jar job.jar/lib/x launch_container.sh plain\nran")

	f.put("/in/evil.zip", zipOf("../../evil"))
	f.put("/closed/open", "")
	f.put("/in/secret", "")
	must(t, errors.Join(f.files(superuser).Chmod("/closed", 0o750), f.files(superuser).Chmod("/in/secret", 0o600)))
	stale, foreign := f.resource("x", "/in/tool", file, private), f.resource("x", "/in/tool", file, private)
	*stale.Value.Timestamp--
	foreign.Value.Resource.Host = new("theirs")
	for want, resources := range map[string][]resource{
		"changed on src filesystem":  {stale},
		"not hdfs://theirs:8020":     {foreign},
		"leads outside the archive":  {f.resource("x", "/in/evil.zip", archive, private)},
		"mode of /closed":            {f.resource("x", "/closed/open", file, public)},
		"ermission denied":           {f.resource("x", "/in/secret", file, private)},
		`"../x" cannot name`:         {f.resource("../x", "/in/tool", file, private)},
		"resources cannot be linked": {f.resource("x", "/in/libs", file, public), f.resource("x/y", "/in/tool", file, private)},
	} {
		contains(t, f.refusal(f.grant(alice, 1), script("true", resources...)), want)
	}
}

func TestCopiesAreSharedOnlyWithinTheirScope(t *testing.T) {
	f := start(t, with(conf.Settings{}, "localizer.cache.target-size-mb", "1"))
	f.put("/small", "small")
	where := func(p auth.Principal, app int32, path string, visibility yarnpb.LocalResourceVisibilityProto) string {
		return f.run(f.grant(p, app), script(`test -r x && readlink x`, f.resource("x", path, file, visibility)))
	}
	aliceAsBob := alice
	aliceAsBob.User = "bob"
	for visibility, want := range map[yarnpb.LocalResourceVisibilityProto]string{public: "true true true true", private: "true true false false", application: "true false false false"} {
		first := where(alice, 1, "/small", visibility)
		same := func(p auth.Principal, app int32) bool { return where(p, app, "/small", visibility) == first }
		equal(t, fmt.Sprint(same(alice, 1), same(alice, 2), same(bob, 3), same(aliceAsBob, 4)), want)
	}
	if os.Geteuid() == 0 {
		equal(t, f.run(f.grant(bob, 3), script(fmt.Sprintf(`test -r %s || test -w %s || echo closed`, where(alice, 1, "/small", private), where(alice, 1, "/small", public)))), "closed")
	}
	own := where(alice, 1, "/small", application)
	f.FinishApp(appID(1))
	f.until("the application's copy to go", missing(own))

	for _, name := range []string{"/held", "/old", "/new"} {
		f.put(name, strings.Repeat("x", 400<<10))
	}
	held := f.begin(f.grant(alice, 2), script(`readlink x; sleep 600`, f.resource("x", "/held", file, public)))
	old, newest := where(alice, 2, "/old", public), where(alice, 2, "/new", public)
	f.until("the oldest idle copy to go", missing(old))
	equal(t, missing(strings.TrimSpace(held))() || missing(newest)(), false)
}

func TestLocalResourcesAreReadAsTheAccount(t *testing.T) {
	dir, err := os.MkdirTemp("/var/tmp", "resources")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	f := start(t, localLogs)
	must(t, errors.Join(os.Chmod(dir, 0o755), os.MkdirAll(dir+"/tree/sub", 0o755),
		os.WriteFile(dir+"/tree/sub/a", []byte("open"), 0o644), os.WriteFile(dir+"/secret", nil, 0o600), os.Symlink("secret", dir+"/link")))
	local := func(path string) resource {
		info, err := os.Stat(path)
		must(t, err)
		return describe("x", "file", path, info, file, public)
	}
	equal(t, f.run(f.grant(alice, 1), script(`cat x/sub/a`, local(dir+"/tree"))), "open")
	contains(t, f.refusal(f.grant(alice, 1), script("true", local("/dev/zero"))), "not a file or a directory")
	if os.Geteuid() == 0 {
		contains(t, f.refusal(f.grant(alice, 1), script("true", local(dir+"/link"))), "permission denied", "readable by 3000011")
	}
}

func TestShuffle(t *testing.T) {
	f := start(t, localLogs)
	launchContext := script(`mkdir $LOCAL_DIRS/output; echo $LOCAL_DIRS/output`)
	launchContext.ServiceData = []*yarnpb.StringBytesMapProto{{Key: new("mapreduce_shuffle"), Value: []byte("\x03job\x06secret\x00\x00")}}
	output := f.run(f.grant(alice, 1), launchContext)
	write := func(attempt, data string, records ...int64) string {
		index, _ := binary.Append(nil, binary.BigEndian, records)
		index = binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index)))
		name := filepath.Join(output, attempt, "file.out")
		must(t, errors.Join(os.Mkdir(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(data), 0o644), os.WriteFile(name+".index", index, 0o644)))
		if os.Geteuid() == 0 {
			must(t, errors.Join(os.Chown(name, 3000011, -1), os.Chown(name+".index", 3000011, -1)))
		}
		return name
	}
	server := httptest.NewServer(f.Shuffle())
	defer server.Close()
	fetch := func(secret, query string) string {
		sign := func(text string) string {
			mac := hmac.New(sha1.New, []byte(secret))
			mac.Write([]byte(text))
			return base64.StdEncoding.EncodeToString(mac.Sum(nil))
		}
		target := "/mapOutput?job=" + appID(1).Job() + "&" + query
		request, _ := http.NewRequest(http.MethodGet, server.URL+target, nil)
		request.Header = http.Header{"Name": {"mapreduce"}, "Version": {"1.0.0"}, "Urlhash": {sign(fmt.Sprint(shufflePort, target))}}
		response, err := server.Client().Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if response.StatusCode == http.StatusOK {
			equal(t, response.Header.Get("ReplyHash"), sign(request.Header.Get("UrlHash")))
		}
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	write("attempt_a", "zeroone", 0, 9, 4, 4, 8, 3)
	write("attempt_b", "01", 0, 1, 1, 1, 1, 1)
	equal(t, fetch("secret", "reduce=1&map=attempt_a,attempt_b"), "200 \x09attempt_a\x03\x08\x01one\x09attempt_b\x01\x01\x011")
	contains(t, fetch("guess", "reduce=1&map=attempt_a"), "401")

	write("attempt_long", "x", 0, 2, 2)
	must(t, os.WriteFile(write("attempt_torn", "x", 0, 1, 1)+".index", make([]byte, 32), 0))
	nodes := filepath.Join(filepath.Dir(filepath.Dir(output)), "nodes")
	soft, hard := write("attempt_soft", "x", 0, 1, 1), write("attempt_hard", "x", 0, 1, 1)
	must(t, errors.Join(os.WriteFile(nodes, []byte("x"), 0o600), os.Remove(soft), os.Symlink(nodes, soft), os.Remove(hard), os.Link(nodes, hard)))
	cases := map[string]string{
		"reduce=2&map=attempt_a": "no entry for reduce 2", "reduce=-1&map=attempt_a": "400", "reduce=0": "400", "reduce=0&map=../conf": "not a task attempt",
		"reduce=0&map=attempt_long": "points outside", "reduce=0&map=attempt_torn": "checksum", "reduce=0&map=attempt_soft": "escapes",
	}
	if os.Geteuid() == 0 {
		cases["reduce=0&map=attempt_hard"] = "belongs to 3000011"
	}
	for query, want := range cases {
		contains(t, fetch("secret", query), want)
	}
	f.FinishApp(appID(1))
	contains(t, fetch("secret", "reduce=1&map=attempt_a"), "401")
}

func aggregated(client *hdfs.Client, app int32) (string, error) {
	var all strings.Builder
	err := logs.PlaceOf(nil).Read(client, appID(app), "", nil, func(file logs.File, content io.Reader) error {
		fmt.Fprintf(&all, "[%d %s]", file.Container.Number, file.Name)
		_, err := io.Copy(&all, content)
		return err
	})
	return all.String(), err
}

func TestLogs(t *testing.T) {
	f := start(t, conf.Settings{})
	gone := func(app int32) func() bool {
		return func() bool {
			files, err := logs.ListLive(f.as(superuser), f.server, nodeName, appID(app))
			return err == nil && len(files) == 0 && len(matches(f.config.Dir+"/*.app")) == 0
		}
	}
	grant := f.grant(alice, 1)
	grant.ExcludeLogs = "^pre|err"
	f.run(grant, script(`echo first; cd $LOG_DIRS; ln -s /etc/passwd link; mkfifo pipe; mkdir dir`))
	live, err := logs.ListLive(f.as(alice), f.server, nodeName, appID(1))
	must(t, err)
	equal(t, len(live), 4)
	_, err = logs.ListLive(f.as(bob), f.server, nodeName, appID(1))
	equal(t, rpc.ClassOf(err), rpc.ClassAccessControl)
	for _, name := range []string{"link", "pipe", "../../../../../etc/passwd", "absent"} {
		if text, err := io.ReadAll(logs.OpenLive(f.as(alice), f.server, logs.File{Container: grant.ID, Name: name}, 0)); err == nil {
			t.Errorf("%s gave %q", name, text)
		}
	}

	f.Close() // the application lives on, and comes back to the node
	f.open()
	f.until("the earlier run's logs to move", gone(1))
	grant.ID.Number++
	f.run(grant, script(`echo second`))
	f.FinishApp(appID(1))
	f.until("the logs to move", gone(1))
	for _, reader := range []auth.Principal{alice, superuser} {
		text, err := aggregated(f.files(reader), 1)
		must(t, err)
		equal(t, text, "[1 stdout]first\n[2 stdout]second\n")
	}
	const name = "/tmp/logs/alice/bucket-logs-tfile/0001/application_1700000000000_0001/127.0.0.1_8041"
	info, err := f.files(alice).Stat(name)
	must(t, err)
	equal(t, fmt.Sprint(info.Mode(), " ", info.Owner()), "-rw------- alice")
	_, err = aggregated(f.files(bob), 1)
	equal(t, errors.Is(err, logs.ErrNone), true)

	must(t, f.files(alice).Mkdir("/tmp/logs/bob", 0o700))
	f.run(f.grant(bob, 2), script(`echo mine`))
	f.FinishApp(appID(2))
	f.until("logs to move past a directory in their place", gone(2))
	text, err := aggregated(f.files(bob), 2)
	must(t, err)
	contains(t, text, "stdout]mine")

	f.put("/tmp/logs/alice/bucket-logs-tfile/0001/notes/mine", "")
	must(t, logs.PlaceOf(nil).Prune(f.files(superuser), time.Now().Add(-time.Hour)))
	_, err = f.files(alice).Stat(name)
	must(t, err)
	f.Close()
	f.config.Site = conf.Settings{"yarn.log-aggregation.retain-seconds": "0"}
	f.open()
	client := f.files(alice)
	f.until("old logs to go", func() bool {
		_, err := aggregated(client, 1)
		return errors.Is(err, logs.ErrNone)
	})
	_, err = client.Stat("/tmp/logs/alice/bucket-logs-tfile/0001/notes")
	must(t, err)
}

func matches(pattern string) []string {
	names, _ := filepath.Glob(pattern)
	return names
}
