// Package datadir names the parts of a data directory that both nodes and tools must know.
package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// Files at the top of a data directory.
const (
	SocketFile = "hyrax.sock"
	LockFile   = "hyrax.lock"
	LogFile    = "hyrax.log"
	// GroupFile marks a directory whose folders 1 to N hold the nodes of `hyrax up --nodes N`.
	GroupFile = "hyrax.nodes"
)

// Default returns HYRAX_DATA, or else the hyrax folder in the XDG data home, as an absolute path.
func Default() (string, error) {
	if dir := os.Getenv("HYRAX_DATA"); dir != "" {
		return filepath.Abs(dir)
	}
	if home := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, "hyrax"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default data directory (%w): set HYRAX_DATA", err)
	}
	return filepath.Join(home, ".local", "share", "hyrax"), nil
}

// IsGroup reports whether dir was made by `hyrax up --nodes`.
func IsGroup(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, GroupFile))
	return err == nil
}

// Numbered returns the directory of a group's node. Numbers start at 1.
func Numbered(group string, number int) string { return filepath.Join(group, strconv.Itoa(number)) }

// Nodes returns the directories of a group's nodes, or dir itself if it is not a group.
func Nodes(dir string) []string {
	if !IsGroup(dir) {
		return []string{dir}
	}
	var nodes []string
	for {
		next := Numbered(dir, len(nodes)+1)
		if _, err := os.Stat(next); err != nil {
			return nodes
		}
		nodes = append(nodes, next)
	}
}

// Socket returns the address of the Unix socket of the node in dir.
func Socket(dir string) string { return platform.UnixPrefix + filepath.Join(dir, SocketFile) }
