package webhdfs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
)

// Each operation's answers are compared with Apache's in compat.

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	testing.TB
	cluster *hyraxtest.Cluster
	client  *hdfs.Client
}

func start(t testing.TB) fixture {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: cluster.Address()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return fixture{t, cluster, client}
}

// try follows redirects, and gives the status and the body.
func (f fixture) try(method, target, body string) (string, error) {
	request, err := http.NewRequestWithContext(f.Context(), method, "http://"+f.cluster.WebAddress(0)+target, strings.NewReader(body))
	must(f, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer)), err
}

func (f fixture) do(method, target, body string) string {
	f.Helper()
	answer, err := f.try(method, target, body)
	must(f, err)
	return answer
}

func TestAnswersOfOurOwn(t *testing.T) {
	f := start(t)
	here := "http://" + f.cluster.WebAddress(0)
	for _, test := range [][4]string{
		{"PUT", "/webhdfs/v1/a%20b%23?op=CREATE&noredirect=true&user.name=x%2By", "", `200 {"Location":"` + here + `/webhdfs/v1/a%20b%23?op=CREATE\u0026user.name=x%2By\u0026data=true"}`},
		{"PUT", "/webhdfs/v1/f?op=CREATE&createflag=create,append", "a", "201"},
		{"PUT", "/webhdfs/v1/f?op=CREATE&createflag=create,append", "b", "201"},
		{"GET", "/webhdfs/v1//f/?op=OPEN", "", "200 ab"},
		{"GET", "/webhdfs/v1/f?op=OPEN&noredirect=true", "", "data=true"},
		{"GET", "/webhdfs/v1/f?op=OPEN&offset=3", "", `403 {"RemoteException":{"exception":"EOFException"`},
		{"GET", "/webhdfs/v1/f?op=GET_BLOCK_LOCATIONS", "", `"fileLength":2`},
		{"DELETE", "/webhdfs/v1/x/../f?op=DELETE", "", `400 {"RemoteException":{"exception":"InvalidPathException"`},
		{"DELETE", "/webhdfs/v1/f?op=DELETE&recursive=yes", "", `400 {"RemoteException":{"exception":"IllegalArgumentException"`},
		{"GET", "/webhdfs/v1/f?op=%zz", "", "400"},
		{"PUT", "/webhdfs/v1/f?op=CREATESNAPSHOT", "", "op=CREATESNAPSHOT is not supported"},
		{"PUT", "/webhdfs/v1/user/ann/.Trash?op=MKDIRS", "", "true"},
		{"GET", "/webhdfs/v1?op=GETTRASHROOTS&allusers=true", "", `"path":"/user/ann/.Trash"`},
		{"GET", "/webhdfs/v1?op=GETTRASHROOTS&user.name=bob", "", `{"Paths":null}`},
		{"GET", "/webhdfs/v1?op=GETSERVERDEFAULTS", "", `"blockSize":134217728`},
		{"GET", "/webhdfs/v1?op=GETALLSTORAGEPOLICY", "", `"name":"HOT"`},
		{"GET", "/webhdfs/v1?op=GETSTATUS", "", `200 {"FsStatus":{"capacity":`},
		{"GET", "/jmx?qry=Hadoop:name=NameNodeStatus,service=*", "", `"State":"active","name":"Hadoop:service=NameNode,name=NameNodeStatus"}]}`},
		{"GET", "/fsck?ugi=ann&path=/f", "", "started by ann"},
		{"GET", "/", "", "404"},
	} {
		if got := f.do(test[0], test[1], test[2]); !strings.Contains(got, test[3]) {
			t.Errorf("%s %s: got %s, want %s", test[0], test[1], got, test[3])
		}
	}
}

func TestAListingSpansPages(t *testing.T) {
	const count = 2100
	f := start(t)
	name := func(i int) string { return fmt.Sprintf("%04d \"\\\t数", i) }
	var group errgroup.Group
	group.SetLimit(64)
	for i := range count {
		group.Go(func() error { return f.client.MkdirAll("/dir/"+name(i), 0o755) })
	}
	var listing struct {
		FileStatuses struct{ FileStatus []struct{ PathSuffix string } }
	}
	must(t, group.Wait(), json.Unmarshal([]byte(f.do("GET", "/webhdfs/v1/dir?op=LISTSTATUS", "")[4:]), &listing))
	if got := listing.FileStatuses.FileStatus; len(got) != count || got[count-1].PathSuffix != name(count-1) {
		t.Errorf("listed %d entries", len(got))
	}
}

func TestAnUploadThatIsCutShortIsUndone(t *testing.T) {
	f := start(t)
	must(t, f.client.WriteFile("/old", []byte("before")))
	part := string(clienttest.Data(1<<20 + 1000))
	for _, framing := range []string{"Content-Length: 2000000\r\n\r\n", fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", len(part))} {
		for _, request := range []string{"PUT /webhdfs/v1/new?op=CREATE", "POST /webhdfs/v1/old?op=APPEND"} {
			conn, err := net.Dial("tcp", f.cluster.WebAddress(0))
			must(t, err)
			_, err = fmt.Fprint(conn, request, "&data=true HTTP/1.1\r\nHost: localhost\r\n", framing, part, "\r\n")
			must(t, err, conn.(*net.TCPConn).CloseWrite())
			if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 403") {
				t.Errorf("%s: got %s", request, answer)
			}
			must(t, conn.Close())
		}
		if created, appended := f.do("GET", "/webhdfs/v1/new?op=OPEN", ""), f.do("GET", "/webhdfs/v1/old?op=OPEN", ""); created[:3] != "404" || appended != "200 before" {
			t.Errorf("the files are %.100q and %.100q", created, appended)
		}
	}
}

func TestUndoingAnUploadSparesALaterWriter(t *testing.T) {
	f := start(t)
	must(t, f.client.WriteFile("/old", nil))
	for name, request := range map[string]string{"/new": "PUT /webhdfs/v1/new?op=CREATE", "/old": "POST /webhdfs/v1/old?op=APPEND"} {
		conn, err := net.Dial("tcp", f.cluster.WebAddress(0))
		must(t, err)
		_, err = fmt.Fprint(conn, request, "&data=true HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\npartial")
		must(t, err)
		for closed := true; closed || err != nil; closed, err = f.client.IsClosed(name) {
			time.Sleep(time.Millisecond)
		}
		_, recoverErr := f.client.RecoverLease(name)
		w, err := f.client.Append(name)
		must(t, recoverErr, err)
		_, err = w.Write([]byte("kept"))
		must(t, err, w.Close(), conn.(*net.TCPConn).CloseWrite())
		_, err = io.ReadAll(conn)
		must(t, err, conn.Close())
		if got, err := f.client.ReadFile(name); string(got) != "kept" {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
}

func TestADownloadThatCannotBeFinishedIsBrokenOff(t *testing.T) {
	f, data := start(t), string(clienttest.Data(3<<20))
	if f.do("PUT", "/webhdfs/v1/f?op=CREATE", data); f.do("GET", "/webhdfs/v1/f?op=OPEN&offset=5", "") != "200 "+data[5:] {
		t.Fatal("the file reads back wrong")
	}
	replicas, err := filepath.Glob(f.cluster.Dir(0) + "/store/blocks/blocks/*/*.data")
	must(t, err, os.Truncate(replicas[0], 2<<20))
	if got, err := f.try("GET", "/webhdfs/v1/f?op=OPEN", ""); err == nil {
		t.Errorf("%d bytes passed for the file", len(got))
	}
}

func BenchmarkOperations(b *testing.B) {
	f := start(b)
	small, large := string(clienttest.Data(4096)), string(clienttest.Data(64<<20))
	for _, op := range [][4]string{
		{"write", "PUT", "/small?op=CREATE&overwrite=true", small}, {"read", "GET", "/small?op=OPEN"},
		{"stat", "GET", "/small?op=GETFILESTATUS"}, {"write large", "PUT", "/large?op=CREATE&overwrite=true&data=true", large},
	} {
		b.Run(op[0], func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				f.do(op[1], "/webhdfs/v1"+op[2], op[3])
			}
		})
	}
}
