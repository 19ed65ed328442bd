package mapreduce

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/format/mapfile"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/java"
)

// MapFileOutput writes a MapFile for each task: a directory with a SequenceFile and its index.
// Each task must emit its keys in order. OpenMapFiles looks keys up, and SequenceFile reads them all.
func MapFileOutput() OutputFormat { return OutputFormat{kind: mapFileOutput} }

func mapFileOpener[K, V any](settings Settings) (taskOpener[K, V], error) {
	keys, keyErr := seqfile.WritableFor[K]()
	values, valueErr := seqfile.WritableFor[V]()
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	_, err := mapfile.NewWriter(io.Discard, io.Discard, keys, values, settings)
	return func(t *Task, name string) (RecordWriter[K, V], error) {
		return mapfile.Create(t.Create, name, keys, values, settings)
	}, err
}

// MapFiles looks keys up in MapFiles, whose indexes it holds in memory. It is not safe for concurrent use.
type MapFiles[K, V any] struct {
	readers []*mapfile.Reader[K, V]
	names   []string
	files   []fs.File
	hash    func(K) int32
}

// OpenMapFiles opens the MapFile that dir is, or else each one in it, as a job leaves them. Dir
// comes from os.DirFS or hdfs.Client.FS. See SequenceFile for K and V.
func OpenMapFiles[K, V any](dir fs.FS) (*MapFiles[K, V], error) {
	c, err := newCodecs[K, struct{}]()
	if err != nil {
		return nil, err
	}
	m := &MapFiles[K, V]{hash: c.keys.Hash}
	if m.names, err = listMapFiles(dir); err != nil {
		return nil, err
	}
	for _, name := range m.names {
		if err := m.open(dir, name); err != nil {
			return nil, errors.Join(fmt.Errorf("the MapFile %s: %w", name, err), m.Close())
		}
	}
	return m, nil
}

func listMapFiles(dir fs.FS) (names []string, err error) {
	entries, err := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		switch {
		case entry.Name() == mapfile.DataName && !entry.IsDir():
			return []string{"."}, nil
		case entry.IsDir() && !split.Hidden(entry.Name()):
			names = append(names, entry.Name())
		}
	}
	if err == nil && len(names) == 0 {
		err = errors.New("the directory holds no MapFile: give the output of a job with MapFileOutput")
	}
	return names, err
}

func (m *MapFiles[K, V]) open(dir fs.FS, name string) error {
	data, err := dir.Open(path.Join(name, mapfile.DataName))
	if err != nil {
		return err
	}
	m.files = append(m.files, data)
	index, err := dir.Open(path.Join(name, mapfile.IndexName))
	if err != nil {
		return err
	}
	defer index.Close()
	dataSeeker, dataSeeks := data.(io.ReadSeeker)
	indexSeeker, indexSeeks := index.(io.ReadSeeker)
	if !dataSeeks || !indexSeeks {
		return errors.New("its file system cannot seek: copy it to a directory")
	}
	reader, err := mapfile.NewReader[K, V](dataSeeker, indexSeeker)
	m.readers = append(m.readers, reader)
	return err
}

// Get returns the first value of a key. It begins with the file that the default partitioner
// would choose, and looks in all the others before it reports false.
func (m *MapFiles[K, V]) Get(key K) (value V, found bool, err error) {
	first := java.Partition(m.hash(key), len(m.readers))
	for n := 0; n < len(m.readers) && !found; n++ {
		i := (first + n) % len(m.readers)
		if value, found, err = m.readers[i].Get(key); err != nil {
			return value, false, fmt.Errorf("the MapFile %s: %w", m.names[i], err)
		}
	}
	return value, found, nil
}

// Close closes the files.
func (m *MapFiles[K, V]) Close() (err error) {
	for _, file := range m.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
