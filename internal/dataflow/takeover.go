package dataflow

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
)

// holdPath is the directory that shows that the output is the job's and unfinished. Its saved files are there.
func (o *output) holdPath() string { return o.temporary(o.attempt.App.Job()) }

func (o *output) savedPath(file int) string { return path.Join(o.holdPath(), strconv.Itoa(file)) }

// save copies one of the job's files to HDFS, and returns its digest.
func (o *output) save(files *hdfs.Client, file int, local string) ([]byte, error) {
	source, err := os.Open(local)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	target, err := files.CreateWith(o.savedPath(file), hdfs.CreateOptions{NoParents: true, Perm: 0o600})
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	_, err = io.Copy(target, io.TeeReader(source, digest))
	return digest.Sum(nil), errors.Join(err, target.Close())
}

func (o *output) has(ctx context.Context, name string) (bool, error) {
	files := o.service.config.Files(o.submitter)
	defer files.Close()
	_, err := files.WithContext(ctx).Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// takeOver shuts earlier attempts out of the directory, and removes what they wrote.
// If they have committed or removed it, it reports false and leaves it alone.
func (o *output) takeOver(ctx context.Context) (held bool, err error) {
	if o == nil {
		return true, nil
	}
	if held, err = o.has(ctx, o.holdPath()); !held {
		return false, err
	}
	o.connect()
	o.writer, err = commit.Begin(ctx, o, commit.BeginRequest{Dir: o.dir})
	if err = errors.Join(err, o.client.Close()); err != nil {
		return false, err
	}
	if held, err = o.has(ctx, o.holdPath()); !held { // the last one finished just now
		return false, err
	}
	var ops []commit.Op
	for earlier := range o.attempt.Number {
		ops = append(ops, commit.Delete(o.workPath(earlier)))
	}
	return true, o.apply(ctx, append(ops, commit.Mkdirs(o.workPath(o.attempt.Number)))...)
}
