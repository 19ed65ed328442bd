package node

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/hyrax-data/hyrax/internal/datadir"
)

// maxLogSize is the size at which the log becomes hyrax.log.1, replacing the one before.
const maxLogSize = 16 << 20

// logFile never fails a write: a node must run, and log to its console, on a full disk too.
type logFile struct {
	path    string
	console io.Writer

	mu   sync.Mutex
	file *os.File
	size int64
}

func (n *Node) openLog() {
	output := &logFile{path: filepath.Join(n.config.Dir, datadir.LogFile), console: n.config.Console}
	output.open()
	n.onClose(output.close)
	var level slog.Level
	err := level.UnmarshalText([]byte(os.Getenv("HYRAX_LOG")))
	n.log = slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: level}))
	if err != nil && os.Getenv("HYRAX_LOG") != "" {
		n.log.Warn("HYRAX_LOG should be debug, info, warn or error")
	}
}

func (l *logFile) open() {
	file, err := os.OpenFile(l.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if l.file, l.size = file, 0; err != nil {
		return
	}
	l.size, _ = file.Seek(0, io.SeekEnd)
	_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // a detached node has nowhere else to leave a panic
}

func (l *logFile) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size >= maxLogSize {
		_ = l.file.Close()
		_ = os.Rename(l.path, l.path+".1")
		l.open()
	}
	written, _ := l.file.Write(line)
	l.size += int64(written)
	if l.console != nil {
		_, _ = l.console.Write(line)
	}
	return len(line), nil
}

func (l *logFile) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close()
	l.size, l.console = 0, nil
}
