package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// DirKey names the directory in which masters leave their files, in a folder for each user.
	DirKey      = "mapreduce.jobhistory.intermediate-done-dir"
	stagingKey  = "yarn.app.mapreduce.am.staging-dir"
	maxAgeKey   = "mapreduce.jobhistory.max-age-ms"
	cleaningKey = "mapreduce.jobhistory.cleaner.enable"

	maxFileSize   = 256 << 20
	prepareEvery  = time.Hour
	defaultMaxAge = 7 * 24 * time.Hour
)

// Keys are the settings that ReadSettings looks at.
var Keys = []string{DirKey, stagingKey, maxAgeKey, cleaningKey}

// Settings are those of mapred-site.xml that concern history.
type Settings struct {
	Dir    string
	MaxAge time.Duration // zero keeps files for ever
}

// ReadSettings gives Apache's defaults.
func ReadSettings(site conf.Settings) (Settings, error) {
	dir := site.String(DirKey, site.String(stagingKey, "/tmp/hadoop-yarn/staging")+"/history/done_intermediate")
	age, err := site.Int(maxAgeKey, defaultMaxAge.Milliseconds())
	cleaning, problem := site.Bool(cleaningKey, true)
	if dir = path.Clean(dir); !path.IsAbs(dir) || dir == "/" || age < 1 {
		problem = fmt.Errorf("%s must be a path such as /history, and %s above zero", DirKey, maxAgeKey)
	}
	if !cleaning || age > 1<<42 {
		age = 0
	}
	return Settings{dir, time.Duration(age) * time.Millisecond}, errors.Join(err, problem)
}

// Prepare makes the directory, which a master may lack the right to do. Now and then it also removes old files.
func (s *Service) Prepare(ctx context.Context, superuser auth.Principal) error {
	client := s.Files(superuser)
	defer client.Close()
	files := client.WithContext(ctx)
	if err := logs.MakeShared(files, s.Settings.Dir); err != nil {
		return err
	}
	s.mu.Lock()
	due := s.Settings.MaxAge > 0 && time.Since(s.prepared) > prepareEvery
	if due {
		s.prepared = time.Now()
	}
	s.mu.Unlock()
	if !due {
		return nil
	}
	return s.eachFile(files, "", func(name string, info fs.FileInfo) error {
		if time.Since(info.ModTime()) > s.Settings.MaxAge {
			_ = files.Remove(name) // another node may have
		}
		return nil
	})
}

// eachFile visits the files that one user's masters left, or everyone's.
func (s *Service) eachFile(files *hdfs.Client, user string, visit func(name string, info fs.FileInfo) error) error {
	entries, err := files.ReadDir(path.Join(s.Settings.Dir, user))
	for i := 0; i < len(entries) && err == nil; i++ {
		switch entry := entries[i]; {
		case user == "" && entry.IsDir():
			err = s.eachFile(files, entry.Name(), visit)
		case user != "" && !entry.IsDir() && strings.HasPrefix(entry.Name(), "job_"):
			err = visit(path.Join(s.Settings.Dir, user, entry.Name()), entry)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

type parsed struct {
	name     string
	modified time.Time
	job      job
}

// readHistory gives an empty job if there is no file.
func (s *Service) readHistory(ctx context.Context, id yarnpb.AppID, user string) (job, error) {
	client := s.Files(rpc.CallFrom(ctx).Principal)
	defer client.Close()
	files := client.WithContext(ctx)
	var newest parsed
	err := s.eachFile(files, user, func(name string, info fs.FileInfo) error {
		if strings.HasPrefix(info.Name(), id.Job()+"-") && strings.HasSuffix(name, ".jhist") && info.ModTime().After(newest.modified) {
			newest = parsed{name: name, modified: info.ModTime()}
		}
		return nil
	})
	if err != nil || newest.name == "" {
		return job{}, err
	}
	file, err := files.Open(newest.name) // also if it has been parsed, since that checks the caller's right to it
	if err != nil {
		return job{}, err
	}
	defer file.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.name == newest.name && s.last.modified.Equal(newest.modified) {
		return s.last.job, nil
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err == nil && len(content) > maxFileSize {
		err = fmt.Errorf("it has over %d MiB: read it with Apache's `mapred job -history`", maxFileSize>>20)
	}
	if err == nil {
		newest.job, err = parse(id, content)
	}
	if err != nil {
		return job{}, fmt.Errorf("cannot read %s: %w", newest.name, err)
	}
	newest.job.report.HistoryFile, newest.job.report.JobFile = &newest.name, new(path.Join(path.Dir(newest.name), id.Job()+"_conf.xml"))
	s.last = newest
	return newest.job, nil
}
