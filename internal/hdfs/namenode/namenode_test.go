package namenode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func TestRetriedCallIsAnsweredOnceAcrossAFailover(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	first := &client{f, 2, "alice", 7}
	must(t, first.create("/tmp/f", 0o600))
	f.nodes[1].stop()
	must(t, (&client{f, 3, "alice", 7}).create("/tmp/f", 0o600))
	wantClass(t, (&client{f, 3, "alice", 8}).create("/tmp/f", 0o600), faultClasses[namespace.BeingWritten])
	wantClass(t, (&client{f, 3, "bob", 7}).create("/tmp/f", 0o600), faultClasses[namespace.BeingWritten])

	block, err := f.client(3, "alice").addBlock("/tmp/f", nil)
	if err != nil || !slices.Equal(nodesOf(block), []mesh.ID{3, 2}) {
		t.Fatalf("the block is on %v, %v; want the writer's node, then the other live one", nodesOf(block), err)
	}
}

func TestWithoutAMajorityClientsAreSentOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.network.Isolate(2)
	_, err := f.client(2, "root").delete("/tmp")
	wantClass(t, err, rpc.ClassStandby)
}

func TestTokensGoOnlyToThoseWhoMayRead(t *testing.T) {
	f := newFixture(t, 1)
	id := f.client(1, "alice").write("/tmp/d/f", 10).GetB().GetBlockId()
	may := func(user string, need auth.Access) bool {
		listing, err := pb.GetListing.Call(f.ctx, f.client(1, user), &pb.GetListingRequestProto{Src: new("/tmp/d"), StartAfter: []byte{}, NeedLocation: new(true)})
		must(t, err)
		token := listing.GetDirList().GetPartialListing()[0].GetLocations().GetBlocks()[0].GetBlockToken()
		return f.keys.CheckBlock(auth.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword(), Kind: token.GetKind()}, id, need, time.Now()) == nil
	}
	if !may("alice", auth.Read) || may("alice", auth.Write) || may("bob", auth.Read) {
		t.Error("want a listing to let the owner read, and nothing else")
	}
	bob := f.client(1, "bob")
	_, err := bob.locate("/tmp/d/f")
	wantClass(t, err, rpc.ClassAccessControl)
	_, err = pb.GetLocatedFileInfo.Call(f.ctx, bob, &pb.GetLocatedFileInfoRequestProto{Src: new("/tmp/d/f"), NeedBlockToken: new(true)})
	wantClass(t, err, rpc.ClassAccessControl)
}

func TestWhatIsNotServedIsRefusedByName(t *testing.T) {
	c := newFixture(t, 1).client(1, "root")
	for _, method := range []string{"createSymlink", "setStoragePolicy", "createSnapshot"} {
		_, err := c.Invoke(c.ctx, pb.ClientProtocol, method, nil)
		if wantClass(t, err, rpc.ClassNoSuchMethod); !strings.Contains(err.Error(), method) {
			t.Errorf("%q does not name %s", err, method)
		}
	}
	_, err := pb.Create.Call(c.ctx, c, &pb.CreateRequestProto{
		Src: new("/f"), Masked: &pb.FsPermissionProto{Perm: new(uint32(0))}, ClientName: new(holder), CreateFlag: new(uint32(1)),
		CreateParent: new(true), Replication: new(uint32(1)), BlockSize: new(uint64(512)), EcPolicyName: new("RS-6-3-1024k"),
	})
	wantClass(t, err, classUnsupported)
}

func TestFullDiskRefusesWritersAndStillDeletes(t *testing.T) {
	f := newFixture(t, 1)
	c := f.client(1, "root")
	id := c.write("/old", 10).GetB().GetBlockId()

	f.start(1, 200<<20) // room for metadata only
	must(t, c.create("/new", 0o600))
	if _, err := c.addBlock("/new", nil); err == nil || !strings.Contains(err.Error(), "delete files") {
		t.Fatalf("got %v, want the remedy", err)
	}
	f.start(1, 1<<20)
	if err := c.create("/newer", 0o600); err == nil || !strings.Contains(err.Error(), "delete files") {
		t.Fatalf("got %v, want the remedy", err)
	}
	if deleted, err := c.delete("/old"); !deleted {
		t.Fatal(err)
	}
	f.eventually("the replica is deleted", func() bool { return !f.holds(1, id) })
}

func TestCommit(t *testing.T) {
	t.Parallel()
	c := newFixture(t, 3).client(2, "alice")
	out := commit.BeginRequest{Dir: "/user/alice/out", MustBeNew: true}
	w, err := commit.Begin(c.ctx, c, out)
	must(t, err)
	ops := []commit.Op{commit.Mkdirs(out.Dir + "/_t/done"), commit.Mkdirs(out.Dir + "/_t/failed")}
	const files = 5500 // too many to check within the command that deletes them
	for i := range files {
		ops = append(ops, commit.Touch(fmt.Sprint(out.Dir, "/_t/done/", i)), commit.Touch(fmt.Sprint(out.Dir, "/_t/failed/", i)))
	}
	must(t, w.ApplyAll(c.ctx, ops...), w.Apply(c.ctx, commit.Replace(out.Dir+"/_t/done", out.Dir), commit.Touch(out.Dir+"/_SUCCESS")))
	summary, err := pb.GetContentSummary.Call(c.ctx, c, &pb.GetContentSummaryRequestProto{Path: &out.Dir})
	if s := summary.GetSummary(); err != nil || s.GetFileCount() != files+1 || s.GetDirectoryCount() != 1 {
		t.Fatalf("the output holds %v, %v", s, err)
	}

	_, err = commit.Begin(c.ctx, c, out)
	wantClass(t, err, faultClasses[namespace.Exists])
	_, err = commit.Begin(c.ctx, c, commit.BeginRequest{Dir: out.Dir})
	must(t, err)
	wantClass(t, w.Apply(c.ctx, commit.Delete(out.Dir)), commit.StaleClass)
}

// No request may panic its handler or stop the group.
func FuzzCalls(f *testing.F) {
	methods := strings.Fields(`getFileInfo getLocatedFileInfo getListing getContentSummary getBlockLocations mkdirs rename rename2
		delete setPermission setOwner setTimes create addBlock abandonBlock fsync complete recoverLease reportBadBlocks updateBlockForPipeline
		append truncate concat updatePipeline getAdditionalDatanode setReplication setAcl modifyAclEntries removeAclEntries getAclStatus checkAccess
		setXAttr getXAttrs removeXAttr setQuota getQuotaUsage setSafeMode getDatanodeReport listOpenFiles listCorruptFileBlocks`)
	for i := range methods {
		f.Add(uint8(i), []byte("\x0a\x06/tmp/f\x12\x06writer"))
		f.Add(uint8(i), []byte("\x0a\x06/tmp/f\x10\x01\x18\x01"))
	}
	c := newFixture(f, 1).client(1, "alice")
	c.ctx = f.Context()
	c.begin("/tmp/f")
	f.Fuzz(func(t *testing.T, method uint8, request []byte) {
		_, err := c.Invoke(c.ctx, pb.ClientProtocol, methods[int(method)%len(methods)], request)
		if must(t, c.nodes[1].group.Err()); err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}

func BenchmarkCalls(b *testing.B) {
	c := newFixture(b, 1).client(1, "alice")
	c.write("/user/alice/dir/file", 10)
	b.Run("getFileInfo", func(b *testing.B) {
		for b.Loop() {
			_, err := pb.GetFileInfo.Call(c.ctx, c, &pb.GetFileInfoRequestProto{Src: new("/user/alice/dir/file")})
			must(b, err)
		}
	})
	b.Run("getBlockLocations", func(b *testing.B) {
		for b.Loop() {
			_, err := c.locate("/user/alice/dir/file")
			must(b, err)
		}
	})
	b.Run("create", func(b *testing.B) {
		for b.Loop() {
			must(b, c.create(fmt.Sprint("/user/alice/dir/", c.calls.Load()), 0o644))
		}
	})
}
