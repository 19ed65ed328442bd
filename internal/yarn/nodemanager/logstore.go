package nodemanager

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	recordSuffix = ".app"
	// A record is this byte, the CRC-32 of the rest, and an appLogs as CBOR.
	recordVersion = 1
	// maxNames bounds what the node lists of a directory that a container can fill.
	maxNames = 10_000
)

// appLogs is the directory that holds an application's logs from one run of the node, with a directory for each container.
// Its exported fields are recorded before any container starts.
type appLogs struct {
	App              yarnpb.AppID
	Submitter        auth.Principal
	Include, Exclude string
	Dir              string
	Mark             string // the marks of its processes begin with this
	Name             string // in HDFS, once chosen
	Began            time.Time

	account launch.Account
}

// logStore holds the logs that are on the node.
type logStore struct {
	config Config
	site   site
	node   string
	slots  chan struct{} // for uploads

	mu   sync.Mutex
	held []*appLogs
}

func openLogStore(config Config, site site, node string) (*logStore, error) {
	s := &logStore{config: config, site: site, node: node, slots: make(chan struct{}, maxUploads)}
	if err := cmp.Or(os.MkdirAll(config.Dir, passable), os.Chmod(config.Dir, passable)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(config.Dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), recordSuffix) {
			if err := s.load(filepath.Join(config.Dir, entry.Name())); err != nil {
				config.Logger.Warn("cannot take up an application's logs, which stay as they are", "record", entry.Name(), "error", err)
			}
		}
	}
	return s, err
}

func (s *logStore) load(path string) error {
	record, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(record) < 5 || record[0] != recordVersion || binary.BigEndian.Uint32(record[1:]) != crc32.ChecksumIEEE(record[5:]) {
		return errors.New("it is damaged, or from a newer release")
	}
	l := new(appLogs)
	if err := rpc.Decode(record[5:], l); err != nil {
		return err
	}
	if moved := strings.TrimSuffix(path, recordSuffix); launch.IsOwnDir(moved) { // the data directory may have a new name
		l.Dir = moved
	} else if !launch.IsOwnDir(filepath.Dir(l.Dir)) || !launch.IsOwnDir(l.Dir) {
		return os.Remove(path)
	}
	if l.account, err = s.config.Launcher.AccountFor(l.Submitter); err == nil {
		s.held = append(s.held, l)
	}
	return err
}

func (s *logStore) recordPath(l *appLogs) string {
	return filepath.Join(s.config.Dir, filepath.Base(l.Dir)+recordSuffix)
}

func (s *logStore) save(l *appLogs) error {
	body, _ := rpc.Encode(l) // plain data always encodes
	record := append(binary.BigEndian.AppendUint32([]byte{recordVersion}, crc32.ChecksumIEEE(body)), body...)
	return replaceFile(s.recordPath(l), record)
}

func (s *logStore) add(grant token.Grant, account launch.Account) (*appLogs, error) {
	l := &appLogs{
		App: grant.ID.Attempt.App, Submitter: grant.Submitter, Include: grant.IncludeLogs, Exclude: grant.ExcludeLogs,
		Mark: rand.Text() + ".", Began: time.Now(), account: account,
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	parent, err := account.Usable(s.config.Dir)
	if err == nil {
		l.Dir, err = os.MkdirTemp(parent, l.App.String()+"-")
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(os.Chmod(l.Dir, passable), s.save(l)); err != nil {
		return nil, errors.Join(err, os.Remove(l.Dir))
	}
	s.held = append(s.held, l)
	return l, nil
}

func (s *logStore) all() []*appLogs {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}

func (s *logStore) drop(l *appLogs) {
	s.mu.Lock()
	s.held = slices.DeleteFunc(s.held, func(other *appLogs) bool { return other == l })
	s.mu.Unlock()
	if err := cmp.Or(launch.RemoveDir(l.Dir), os.Remove(s.recordPath(l))); err != nil {
		s.config.Logger.Warn("cannot remove an application's logs", "error", err)
	}
}

func (s *logStore) close() { launch.DropAnnex(s.config.Dir) }

// namesIn lists a directory under top, in order, without following a link out of top.
func namesIn(top, dir string) ([]string, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.Open(dir + "/.") // which, unlike dir, cannot be a pipe
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(maxNames)
	if slices.Sort(names); errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

func (l *appLogs) containers() (ids []yarnpb.ContainerID, err error) {
	entries, err := os.ReadDir(l.Dir)
	for _, entry := range entries {
		if id, err := yarnpb.ParseContainerID(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (l *appLogs) open(id yarnpb.ContainerID, name string) (*os.File, fs.FileInfo, error) {
	return l.account.Open(filepath.Join(l.Dir, id.String()), name)
}

// files yields a container's logs, each open until the next. It passes over what is not a plain file of the account's.
func (l *appLogs) files(id yarnpb.ContainerID) iter.Seq2[logs.File, *os.File] {
	return func(yield func(logs.File, *os.File) bool) {
		names, _ := namesIn(l.Dir, id.String())
		for _, name := range names {
			file, info, err := l.open(id, name)
			if err != nil {
				continue
			}
			more := yield(logs.File{Container: id, Name: name, Size: info.Size(), Modified: info.ModTime()}, file)
			if _ = file.Close(); !more {
				return
			}
		}
	}
}
