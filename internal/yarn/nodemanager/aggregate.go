package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
)

const (
	maxUploads = 4
	// Logs that HDFS will not take are offered again after a wait that doubles, and in the end dropped.
	firstRetry, lastRetry = time.Second, 10 * time.Minute
	giveUpAfter           = 7 * 24 * time.Hour
	// maxLogSize is the most that is kept of one log, from its end. A sparse file costs its writer nothing.
	maxLogSize = 16 << 30
)

// retire takes the logs of containers that have all ended off the node. If ctx ends first, the next start does.
func (s *logStore) retire(ctx context.Context, l *appLogs) {
	if !s.site.aggregate {
		if wait.Sleep(ctx, s.site.keepOnNode) {
			s.drop(l)
		}
		return
	}
	for began, delay := time.Now(), firstRetry; time.Since(began) < giveUpAfter; delay = min(2*delay, lastRetry) {
		err := s.upload(ctx, l)
		if err == nil {
			break
		}
		if ctx.Err() == nil {
			s.config.Logger.Warn("cannot aggregate logs yet", "application", l.App, "error", err)
		}
		if !wait.Sleep(ctx, delay) {
			return
		}
	}
	s.drop(l)
}

func (s *logStore) superuser(ctx context.Context) *hdfs.Client {
	return s.config.HDFS(auth.Principal{User: auth.AccountName(uint32(os.Geteuid())), Super: true}).WithContext(ctx)
}

func (s *logStore) upload(ctx context.Context, l *appLogs) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	sources, err := l.sources()
	if err != nil || len(sources) == 0 {
		return err
	}
	superuser, client := s.superuser(ctx), s.config.HDFS(l.Submitter).WithContext(ctx)
	defer superuser.Close()
	defer client.Close()
	if err := s.site.place.Prepare(superuser, l.Submitter.User); err != nil {
		return err
	}
	if err := s.chooseName(client, l); err != nil {
		return err
	}
	return s.site.place.Write(client, l.App, l.Name, s.site.compressLogs, sources)
}

// chooseName leaves the file from an earlier run of the node alone. It records its choice, so an upload that is repeated replaces itself.
func (s *logStore) chooseName(client *hdfs.Client, l *appLogs) error {
	if l.Name != "" {
		return nil
	}
	name := logs.NodeName(s.node)
	_, err := client.Stat(path.Join(s.site.place.Dir(l.Submitter.User, l.App), name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || slices.ContainsFunc(s.held, func(other *appLogs) bool { return other.App == l.App && other.Name == name }) {
		name = fmt.Sprintf("%s_%d", name, l.Began.UnixMilli())
	}
	l.Name = name
	_ = s.save(l) // a full disk must not keep the logs on it
	return nil
}

func (l *appLogs) sources() (sources []logs.Source, err error) {
	// Launch has checked the patterns.
	include, _ := java.CompileRegex(l.Include)
	exclude, _ := java.CompileRegex(l.Exclude)
	ids, err := l.containers()
	for _, id := range ids {
		sources = append(sources, logs.Source{Container: id, Files: func(yield func(logs.File, io.Reader) bool) {
			for file, content := range l.files(id) {
				if !include.Matches(file.Name) || l.Exclude != "" && exclude.Matches(file.Name) {
					continue
				}
				skipped := max(file.Size-maxLogSize, 0)
				if file.Size -= skipped; !yield(file, io.NewSectionReader(content, skipped, file.Size)) {
					return
				}
			}
		}})
	}
	return sources, err
}

// prune removes old logs from HDFS until ctx ends. Every node does, each at a time of its own.
func (s *logStore) prune(ctx context.Context) {
	if !s.site.aggregate || s.site.keepInHDFS < 0 {
		return
	}
	for delay := rand.N(min(s.site.pruneInterval, time.Hour)); wait.Sleep(ctx, delay); delay = s.site.pruneInterval {
		superuser := s.superuser(ctx)
		err := s.site.place.Prune(superuser, time.Now().Add(-s.site.keepInHDFS))
		if _ = superuser.Close(); err != nil && ctx.Err() == nil {
			s.config.Logger.Warn("cannot remove old logs from HDFS", "error", err)
		}
	}
}
