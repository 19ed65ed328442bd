// Package zoocfg reads Apache ZooKeeper's zoo.cfg, and the files that it names.
package zoocfg

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/magiconair/properties"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
)

const (
	// Name is the file's usual name.
	Name = "zoo.cfg"
	// dataFolder is Hyrax's own in dataDir, since Apache's data may be there too.
	dataFolder = "hyrax"
	// leastTimeout keeps the timers that are a fraction of it from spinning.
	leastTimeout = 20 * time.Millisecond
)

// File is what a zoo.cfg says about a node. What it leaves out is zero.
type File struct {
	zookeeper.Settings
	// Ports and Hosts hold mesh.ZooKeeper and mesh.SecureZooKeeper, where they are given.
	Ports map[mesh.Port]int
	Hosts map[mesh.Port]string
	TLS   *tls.Config // nil without a secure port
	// DataDir and LogDir are Apache's directories, as absolute paths.
	DataDir, LogDir string
	Servers         []Server // in order of id
	// Unneeded lists the keys that mean nothing to a node.
	Unneeded []string
}

// Read reads a zoo.cfg, and the -D options among a server's JVM flags, which rank below it.
// It refuses, by name, every setting that matters and is not honoured, and returns what it could read all the same.
func Read(path, jvmFlags string) (File, error) {
	text, err := conf.ReadText(path)
	if err != nil {
		return File{}, err
	}
	return interpret(text, jvmFlags)
}

// NodeDir returns the data directory of an ensemble's node, or "".
func (f *File) NodeDir() string {
	if f.DataDir == "" {
		return ""
	}
	return filepath.Join(f.DataDir, dataFolder)
}

// HoldsApacheData reports whether an Apache server has left a snapshot or a log in these directories.
func (f *File) HoldsApacheData() bool {
	return slices.ContainsFunc([]string{f.DataDir, f.LogDir}, func(dir string) bool {
		entries, _ := os.ReadDir(filepath.Join(dir, "version-2")) // there may be none
		return dir != "" && slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			return strings.HasPrefix(entry.Name(), "snapshot.") || strings.HasPrefix(entry.Name(), "log.")
		})
	})
}

// A reader takes keys out of left as it uses them, and gathers what is wrong.
type reader struct {
	File
	left     map[string]string
	problems []error
}

func newReader(text []byte, jvmFlags string) (*reader, error) {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // the library would end a continued line there
	given, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%w; it must be lines of KEY=VALUE", err)
	}
	r := &reader{Ports: map[mesh.Port]int{}, Hosts: map[mesh.Port]string{}, left: map[string]string{}}
	for flag := range strings.FieldsSeq(jvmFlags) {
		key, value, _ := strings.Cut(flag, "=")
		if name, ours := strings.CutPrefix(key, "-Dzookeeper."); ours {
			r.left[name] = value
		} else if slices.Contains([]string{"-D" + jaasKey, "-Djute.maxbuffer", "-Dreadonlymode.enabled"}, key) || strings.HasPrefix(key, "-Dznode.") {
			r.left[key[len("-D"):]] = value
		}
	}
	for key, value := range given.Map() {
		r.left[strings.TrimPrefix(key, "zookeeper.")] = strings.TrimSpace(value)
	}
	return r, nil
}

func interpret(text []byte, jvmFlags string) (File, error) {
	r, err := newReader(text, jvmFlags)
	if err != nil {
		return File{}, err
	}
	r.limits()
	r.DataDir, r.LogDir = r.path("dataDir"), r.path("dataLogDir")
	if r.LogDir != "" {
		r.Unneeded = append(r.Unneeded, "dataLogDir")
	}
	r.listener(mesh.ZooKeeper, "clientPort")
	r.listener(mesh.SecureZooKeeper, "secureClientPort")
	if _, secure := r.Ports[mesh.SecureZooKeeper]; secure {
		r.readTLS()
	}
	r.servers()
	r.identities()
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		r.judge(key, r.left[key])
	}
	return r.File, errors.Join(r.problems...)
}

func (r *reader) text(key string) string {
	defer delete(r.left, key)
	return r.left[key]
}

func (r *reader) refuse(key, value, remedy string) {
	r.problems = append(r.problems, fmt.Errorf("the setting %.200s is %.200q: %s", key, value, remedy))
}

// path takes a relative name from the working directory, as Apache does.
func (r *reader) path(key string) string {
	name := r.text(key)
	if name == "" {
		return ""
	}
	path, err := filepath.Abs(name)
	r.problems = append(r.problems, err)
	return path
}

func (r *reader) number(key string, least, most int) (n int, given bool) {
	text := r.text(key)
	n, err := strconv.Atoi(text)
	if given = err == nil && n >= least && n <= most; !given && text != "" {
		r.refuse(key, text, fmt.Sprintf("give a whole number from %d to %d", least, most))
	}
	if !given {
		return 0, false
	}
	return n, true
}

// millis takes -1 for the default.
func (r *reader) millis(key string, least time.Duration, most int) time.Duration {
	if r.left[key] == "-1" {
		delete(r.left, key)
	}
	n, _ := r.number(key, int(least.Milliseconds()), most)
	return time.Duration(n) * time.Millisecond
}

func (r *reader) limits() {
	r.Tick = r.millis("tickTime", leastTimeout/2, math.MaxInt32/20) // the wire has 32 bits for 20 ticks
	r.SweepInterval = r.millis("znode.container.checkIntervalMs", time.Millisecond, math.MaxInt32)
	r.MinSessionTimeout, r.MaxSessionTimeout = r.millis("minSessionTimeout", leastTimeout, math.MaxInt32), r.millis("maxSessionTimeout", leastTimeout, math.MaxInt32)
	tick := cmp.Or(r.Tick, 2*time.Second)
	if least, most := cmp.Or(r.MinSessionTimeout, 2*tick), cmp.Or(r.MaxSessionTimeout, 20*tick); least > most {
		r.problems = append(r.problems, fmt.Errorf("minSessionTimeout comes to %v, which is above maxSessionTimeout's %v: change one, or tickTime", least, most))
	}
	const whitelist = "4lw.commands.whitelist"
	_, listed := r.left[whitelist]
	if words := conf.SplitList(r.text(whitelist)); listed && !slices.Contains(words, "*") {
		r.Words = append([]string{}, words...)
	}
	if n, given := r.number("maxClientCnxns", 0, math.MaxInt32); given {
		r.MaxConnectionsPerHost = cmp.Or(n, math.MaxInt32)
	}
}

func (r *reader) listener(port mesh.Port, key string) {
	if n, given := r.number(key, 0, math.MaxUint16); given {
		r.Ports[port] = n
	}
	if host := r.text(key + "Address"); host != "" {
		r.Hosts[port] = strings.Trim(host, "[]")
	}
}

var digestPattern = regexp.MustCompile(`^[^:]+:[A-Za-z0-9+/]{27}=$`)

func (r *reader) identities() {
	const key = "DigestAuthenticationProvider.superDigest"
	if r.SuperDigest = r.text(key); r.SuperDigest != "" && !digestPattern.MatchString(r.SuperDigest) {
		r.problems = append(r.problems, fmt.Errorf("the setting %s must be USER, a colon, and the base64 of the SHA-1 of USER:PASSWORD", key))
	}
	r.jaas(cmp.Or(r.text("sasl.serverconfig"), "Server"), false, func(options map[string]string) (err error) {
		r.Passwords, err = usersIn(options)
		return err
	})
}
