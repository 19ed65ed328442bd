package fsshell

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// A volume is a file system. Its paths are absolute and slash-separated, and
// its methods mean what hdfs.Client's do.
type volume interface {
	URI() string // what goes before a path to qualify it
	WorkDir() string
	TrashRoot() string

	Stat(path string) (info, error)
	ReadDir(path string) ([]info, error)
	Entries(path string) iter.Seq2[info, error]
	Usage(path string) (hdfs.Usage, error)
	Access(path string, rights hdfs.Rights) error
	Summarize(path string) (hdfs.Summary, error)
	Open(path string) (io.ReadSeekCloser, error)
	Create(path string, options hdfs.CreateOptions) (output, error)
	MkdirAll(path string, perm fs.FileMode) error
	Rename(from, to string) error
	RenameToTrash(from, to string) error
	Replace(from, to string) error
	Remove(path string) error
	RemoveAll(path string) error
	Chmod(path string, mode fs.FileMode) error
	Chown(path, owner, group string) error
	Chtimes(path string, accessed, modified time.Time) error

	// Discard removes a temporary file if it can, even after an interrupt.
	Discard(path string)
}

type info interface {
	fs.FileInfo
	Owner() string
	Group() string
	Replication() int
	BlockSize() int64
	AccessTime() time.Time
	HasACL() bool
}

type output interface {
	io.WriteCloser
	Abort()
}

func (s *shell) volume(l location) (volume, error) {
	if l.scheme == "" && s.env.Cluster == "" && strings.HasPrefix(s.settings.String("fs.defaultFS", ""), "file:") {
		l.scheme = "file"
	}
	switch l.scheme {
	case "file":
		if l.authority != "" {
			return nil, tool.UsageError(fmt.Sprintf("Wrong FS: file://%s%s, expected: file:///", l.authority, l.path))
		}
		return localVolume()
	case "hdfs", "":
		return s.connect(l.authority)
	}
	return nil, fmt.Errorf("No FileSystem for scheme %q", l.scheme) //nolint:staticcheck // Hadoop's words
}

// connect returns the default cluster, unless the authority names another.
func (s *shell) connect(authority string) (volume, error) {
	if r := s.clusters[authority]; r != nil {
		return r, nil
	}
	options := locate.Options{Cluster: s.env.Cluster, Settings: s.settings}
	if authority != "" {
		if usual, err := s.connect(""); err == nil && usual.(*remote).cluster.Serves(s.ctx, authority) {
			return usual, nil
		}
		options.Cluster = "hdfs://" + authority
	}
	cluster, err := locate.Find(s.ctx, options)
	if err != nil {
		return nil, err
	}
	r := &remote{ctx: s.ctx, cluster: cluster, namenode: cluster.NewClient(hdfspb.ClientProtocol)}
	r.Client = hdfs.NewClientOver(cluster, r.namenode, &r.datanodes).WithContext(s.ctx)
	s.clusters[authority] = r
	return r, nil
}

func (s *shell) disconnect() {
	for _, r := range s.clusters {
		_, _ = r.Close(), r.namenode.Close() // every file is closed, and its outcome known
		r.datanodes.Close()
	}
}

// remote is an HDFS cluster.
type remote struct {
	*hdfs.Client
	ctx     context.Context
	cluster *locate.Cluster

	// The Client runs over these, so that the calls that it lacks can share its connection.
	namenode  *rpc.Client
	datanodes transfer.Pool
}

func (r *remote) URI() string     { return r.cluster.URI }
func (r *remote) WorkDir() string { return r.Abs(".") }

func (r *remote) Usage(string) (hdfs.Usage, error) { return r.Client.Usage() }

func (r *remote) Entries(path string) iter.Seq2[info, error] {
	return func(yield func(info, error) bool) {
		for entry, err := range r.Client.Entries(path, "") {
			if !yield(entry, err) {
				return
			}
		}
	}
}

func (r *remote) Stat(path string) (info, error) {
	found, err := r.Client.Stat(path)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (r *remote) ReadDir(path string) ([]info, error) {
	found, err := r.Client.ReadDir(path)
	entries := make([]info, len(found))
	for i, entry := range found {
		entries[i] = entry
	}
	return entries, err
}

func (r *remote) Open(path string) (io.ReadSeekCloser, error) { return r.Client.Open(path) }

func (r *remote) Create(path string, options hdfs.CreateOptions) (output, error) {
	return r.CreateWith(path, options)
}

func (r *remote) Discard(path string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), 5*time.Second)
	defer cancel()
	_ = r.WithContext(ctx).Remove(path) // the copy's own error is the one to show
}

// settingsFor returns the generic options, over the configuration files of the volume's cluster.
func (s *shell) settingsFor(v volume) conf.Settings {
	if r, ok := v.(*remote); ok {
		return r.cluster.Settings
	}
	return s.settings
}
