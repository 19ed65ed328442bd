package site

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// Hyrax keeps to a folder of its own in each directory that the files name, since Apache's data may be there too.
const (
	dataFolder = "hyrax"
	// BlocksFolder is where blocks go on a disk.
	BlocksFolder = "hyrax-blocks"
	backupFolder = "hyrax-backups"
)

// Files is what a Hadoop configuration directory says about a node. What it leaves out is zero, or as in Default.
type Files struct {
	Settings
	Host, BindHost   string // the NameNode's, and where to listen if not there
	Ports            map[mesh.Port]int
	DataDir          string
	BackupDirs       []string
	BackupEvery      time.Duration
	MemoryMB, VCores int // for tasks
	// Dir and All are the directory and all of its settings, for the services that read their own.
	Dir string
	All conf.Settings

	// Unneeded lists the keys that mean nothing to a node. Notes are sentences that the operator should read.
	Unneeded, Notes []string
}

// Read reads the *-site.xml files in dir. It refuses, by name, every setting that matters and is not honoured.
func Read(dir string) (Files, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Files{}, err
	}
	settings, err := conf.LoadDir(dir)
	if err != nil {
		return Files{}, err
	}
	return interpret(dir, settings)
}

// A reader takes keys out of left as it uses them, and gathers what is wrong.
type reader struct {
	Files
	left     conf.Settings
	problems []error
}

func interpret(dir string, settings conf.Settings) (Files, error) {
	r := &reader{Settings: Default, Ports: map[mesh.Port]int{}, Dir: dir, All: settings, left: maps.Clone(settings)}
	r.addresses()
	r.directories()
	r.layout()
	r.timers()
	r.TopologyScript, r.ExcludeFile = r.file("net.topology.script.file.name"), r.file("dfs.hosts.exclude")
	r.MemoryMB = int(max(take(r, r.left.Int, "yarn.nodemanager.resource.memory-mb", 0), 0)) // -1 means "find out"
	r.VCores = int(max(take(r, r.left.Int, "yarn.nodemanager.resource.cpu-vcores", 0), 0))
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		r.judge(key, r.left.String(key, ""))
	}
	return r.Files, errors.Join(r.problems...)
}

func take[T any](r *reader, get func(string, T) (T, error), key string, fallback T) T {
	value, err := get(key, fallback)
	delete(r.left, key)
	r.problems = append(r.problems, err)
	return value
}

func (r *reader) text(key string) string {
	defer delete(r.left, key)
	return r.left.String(key, "")
}

func (r *reader) refuse(key, value, remedy string) {
	r.problems = append(r.problems, fmt.Errorf("the setting %s is %.200q: %s", key, value, remedy))
}

func (r *reader) addresses() {
	const key = "fs.defaultFS"
	switch name := r.text(key); {
	case name == "" || name == "local" || strings.HasPrefix(name, "file:"):
	case strings.Contains(name, "://") && !strings.HasPrefix(strings.ToLower(name), "hdfs://"):
		r.refuse(key, name, "give hdfs://HOST:PORT")
	default:
		authority := strings.TrimSuffix(regexp.MustCompile(`(?i)^hdfs://`).ReplaceAllString(name, ""), "/")
		if nameNodes := conf.SplitList(r.text("dfs.ha.namenodes." + authority)); len(nameNodes) > 0 {
			// Every node is a NameNode, so the hosts choose nothing.
			suffix := "." + authority + "." + nameNodes[0]
			r.port(mesh.HDFS, "dfs.namenode.rpc-address"+suffix)
			r.port(mesh.Web, "dfs.namenode.http-address"+suffix)
		} else {
			r.Host, r.Ports[mesh.HDFS] = r.hostPort(key, authority, locate.DefaultPort)
		}
	}
	r.Host = cmp.Or(r.port(mesh.HDFS, "dfs.namenode.rpc-address"), r.Host)
	r.BindHost = r.text("dfs.namenode.rpc-bind-host")
	r.port(mesh.Web, "dfs.namenode.http-address")
	r.port(mesh.Data, "dfs.datanode.address")
	manager := "" // every node is one, so here too the hosts choose nothing
	if ids := conf.SplitList(r.text("yarn.resourcemanager.ha.rm-ids")); len(ids) > 0 {
		manager = "." + ids[0]
	}
	for key, port := range map[string]mesh.Port{
		"yarn.resourcemanager.address" + manager: mesh.YARN, "yarn.resourcemanager.scheduler.address" + manager: mesh.Masters,
		"yarn.resourcemanager.webapp.address" + manager: mesh.YARNWeb, "yarn.nodemanager.address": mesh.Containers, "mapreduce.jobhistory.address": mesh.History,
	} {
		if address := r.text(key); address != "" { // whose host may refer to a setting with a default of Apache's
			_, r.Ports[port] = r.hostPort(key, regexp.MustCompile(`\$\{.*}`).ReplaceAllString(address, "0.0.0.0"), -1)
		}
	}
}

func (r *reader) port(name mesh.Port, key string) (host string) {
	if address := r.text(key); address != "" {
		host, r.Ports[name] = r.hostPort(key, address, -1)
	}
	return host
}

// hostPort needs a port if usual is negative.
func (r *reader) hostPort(key, address string, usual int) (string, int) {
	host, port, err := net.SplitHostPort(address)
	if err != nil && !strings.Contains(address, ":") {
		host, port = address, strconv.Itoa(usual)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || !hostPattern.MatchString(host) {
		r.refuse(key, address, "give a host and a port, such as localhost:9000")
	}
	return strings.ToLower(host), int(number)
}

func (r *reader) directories() {
	const nameKey, editsKey = "dfs.namenode.name.dir", "dfs.namenode.edits.dir"
	names, temporary := r.dirs(nameKey, dataFolder), r.dirs("hadoop.tmp.dir", filepath.Join("dfs", dataFolder))
	if len(names) > 1 {
		r.refuse(nameKey, strings.Join(names, ","), "a node keeps its metadata in one directory. Leave one, and get copies from more nodes or from --backup-dir")
	}
	if edits := r.dirs(editsKey, dataFolder); len(edits) > 0 && !slices.Equal(edits, names) {
		r.refuse(editsKey, strings.Join(edits, ","), "the log is kept with the rest of the metadata, so leave it out")
	}
	if all := slices.Concat(names, temporary); len(all) > 0 {
		r.DataDir = all[0]
		for _, old := range []string{"current", "name/current"} {
			if _, err := os.Stat(filepath.Join(r.DataDir, "..", old, "VERSION")); err == nil {
				r.Notes = append(r.Notes, fmt.Sprintf("%s holds Apache HDFS's data, which Hyrax neither reads nor changes. Copy the files over with fs -cp.", filepath.Dir(r.DataDir)))
			}
		}
	}
	r.Disks, r.BackupDirs = r.dirs("dfs.datanode.data.dir", BlocksFolder), r.dirs("dfs.namenode.checkpoint.dir", backupFolder)
	if len(r.BackupDirs) > 0 {
		r.BackupEvery = r.duration("dfs.namenode.checkpoint.period", time.Second, 0)
	}
}

// dirs reads a list of paths and file: URIs, and returns a folder in each.
func (r *reader) dirs(key, folder string) (dirs []string) {
	for _, given := range conf.SplitList(r.text(key)) {
		dir := regexp.MustCompile(`(?i)^\[(DISK|SSD|ARCHIVE|NVDIMM)]\s*`).ReplaceAllString(given, "")
		if uri, err := url.Parse(dir); err == nil && uri.Scheme == "file" && uri.Host == "" {
			dir = uri.Path
		}
		switch {
		case strings.Contains(dir, "${"):
			r.refuse(key, given, "it refers to a setting that has no value, so write the path out")
		case !filepath.IsAbs(dir):
			r.refuse(key, given, "give a directory on a disk by its full path, such as /srv/hdfs or file:///srv/hdfs")
		}
		dirs = append(dirs, filepath.Join(dir, folder))
	}
	return dirs
}

// file takes a relative name from the configuration directory.
func (r *reader) file(key string) string {
	name := r.text(key)
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.Dir, name)
}

func (r *reader) layout() {
	r.BlockSize = take(r, r.left.Bytes, "dfs.blocksize", r.BlockSize)
	r.Replication = int(take(r, r.left.Int, "dfs.replication", int64(r.Replication)))
	if err := (layout.Layout{BlockSize: r.BlockSize, Replication: r.Replication, Scheme: layout.Default.Scheme}).Check(); err != nil {
		r.problems = append(r.problems, fmt.Errorf("dfs.blocksize or dfs.replication is wrong: %w", err))
	}
}

func (r *reader) timers() {
	r.TrashInterval = r.duration("fs.trash.interval", time.Minute, r.TrashInterval)
	r.TrashCheckpoint = min(cmp.Or(r.duration("fs.trash.checkpoint.interval", time.Minute, 0), r.TrashCheckpoint), r.TrashInterval)
	if recheck := r.duration("dfs.namenode.heartbeat.recheck-interval", time.Millisecond, 0); recheck > 0 { // by Hadoop's formula
		r.DeadAfter = 2*recheck + 10*r.duration("dfs.heartbeat.interval", time.Second, 3*time.Second)
	}
	hours := take(r, r.left.Int, "dfs.datanode.scan.period.hours", 0)
	r.ScanPeriod = cmp.Or(time.Duration(min(hours, int64(maxDuration/time.Hour)))*time.Hour, r.ScanPeriod)
	if rate := take(r, r.left.Bytes, "dfs.block.scanner.volume.bytes.per.second", r.ScanBandwidth); rate == 0 || hours < 0 {
		r.ScanPeriod = 0
	} else {
		r.ScanBandwidth = rate
	}
	const bandwidthKey = "dfs.datanode.balance.bandwidthPerSec"
	if r.BalanceBandwidth = take(r, r.left.Bytes, bandwidthKey, r.BalanceBandwidth); r.BalanceBandwidth == 0 {
		r.refuse(bandwidthKey, "0", "give bytes a second, such as 100m")
	}
}

// maxDuration leaves room for sums of durations.
const maxDuration = time.Duration(math.MaxInt64 / 16)

// duration reads a number of units, or a time such as 30s or 2d.
func (r *reader) duration(key string, unit, fallback time.Duration) time.Duration {
	given := r.text(key)
	if given == "" {
		return fallback
	}
	number := strings.TrimRight(strings.ToLower(given), "dhms")
	unit = map[string]time.Duration{
		"": unit, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}[strings.ToLower(given)[len(number):]]
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || unit == 0 || n < 0 || math.IsNaN(n) {
		r.refuse(key, given, "give a number that is not negative, or a time such as 30s")
		return fallback
	}
	return time.Duration(min(n*float64(unit), float64(maxDuration)))
}
