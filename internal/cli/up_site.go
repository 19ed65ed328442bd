package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/topology"
)

const minDeadAfter = time.Second

// siteFlags are the flags of up that Hadoop's *-site.xml files may also set. A flag overrules the files.
type siteFlags struct {
	conf                     string
	racks, disks, backupDirs []string
	deadAfter, backupEvery   time.Duration
	voters, backupKeep       int
}

func (f *siteFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.conf, "conf", "", "take settings from Hadoop's *-site.xml files and zoo.cfg in `DIR`, or from a zoo.cfg by its path")
	flags.StringSliceVar(&f.racks, "rack", nil, "put the node in `RACK`; with --nodes, a list is dealt out in turn")
	flags.StringArrayVar(&f.disks, "disk", nil, "keep blocks in `DIR`; give it once for each disk (default: the data directory)")
	flags.DurationVar(&f.deadAfter, "dead-after", 0, fmt.Sprintf("replace the replicas of a node that is silent for `TIME` (default %v)", site.Default.DeadAfter))
	flags.IntVar(&f.voters, "voters", 0, "let `N` nodes vote: 3, or 5 to outlive two failures")
	flags.StringArrayVar(&f.backupDirs, "backup-dir", nil, "back the metadata up to `DIR` on a schedule; may be repeated")
	flags.DurationVar(&f.backupEvery, "backup-every", 0, "`TIME` between backups (default 1h)")
	flags.IntVar(&f.backupKeep, "backup-keep", 0, "keep the newest `N` backups (default 24)")
}

func readSite(dir string) (site.Files, error) {
	if dir == "" || isFile(dir) {
		return site.Files{Settings: site.Default}, nil
	}
	files, err := site.Read(dir)
	yarn := node.YARNConfig{Dir: files.Dir, Settings: files.All}
	files.Unneeded = slices.DeleteFunc(files.Unneeded, yarn.Uses)
	if err = errors.Join(err, yarn.Check()); err != nil {
		return files, fmt.Errorf("cannot use the settings in %s:\n%w", dir, err)
	}
	return files, nil
}

// siteDataDir ranks the files' directory below --data and HYRAX_DATA.
func siteDataDir(flag string, files site.Files) (string, error) {
	return dataDir(cmp.Or(flag, os.Getenv("HYRAX_DATA"), files.DataDir))
}

// apply adds these flags, and then the files, to what the other flags have set.
func (f *siteFlags) apply(files site.Files, config *node.Config) (err error) {
	config.Site, config.Voters = files.Settings, f.voters
	config.YARN = node.YARNConfig{Dir: files.Dir, Settings: files.All}
	config.Site.DeadAfter = cmp.Or(f.deadAfter, files.DeadAfter)
	config.Backup = node.BackupSchedule{Every: cmp.Or(f.backupEvery, files.BackupEvery), Keep: f.backupKeep}
	if config.Site.Disks, err = directories("--disk", f.disks, files.Disks); err != nil {
		return err
	}
	for i, disk := range config.Site.Disks {
		if !slices.Contains(strings.Split(disk, string(filepath.Separator)), site.BlocksFolder) {
			config.Site.Disks[i] = filepath.Join(disk, site.BlocksFolder)
		}
	}
	if config.Backup.Dirs, err = directories("--backup-dir", f.backupDirs, files.BackupDirs); err != nil {
		return err
	}
	switch {
	case config.Site.DeadAfter < minDeadAfter:
		return fmt.Errorf("--dead-after %v: give at least %v", config.Site.DeadAfter, minDeadAfter)
	case f.voters != 0 && f.voters != 3 && f.voters != 5:
		return fmt.Errorf("--voters %d: give 3 or 5", f.voters)
	case f.backupEvery < 0 || f.backupKeep < 0:
		return fmt.Errorf("--backup-every %v, --backup-keep %d: neither may be negative", f.backupEvery, f.backupKeep)
	case len(config.Backup.Dirs) == 0 && (f.backupEvery != 0 || f.backupKeep != 0):
		return fmt.Errorf("there is nowhere to put the backups of %s: add --backup-dir DIR", config.Dir)
	}
	for _, rack := range f.racks {
		if config.Rack, err = topology.Clean(rack); err != nil {
			return fmt.Errorf("--rack: %w", err)
		}
	}
	given := maps.Clone(config.Ports)
	maps.Copy(config.Ports, files.Ports)
	maps.Copy(config.Ports, given)
	config.Capacity.MemoryMB, config.Capacity.VCores = cmp.Or(config.Capacity.MemoryMB, files.MemoryMB), cmp.Or(config.Capacity.VCores, files.VCores)
	return nil
}

func directories(flag string, given, fallback []string) (dirs []string, err error) {
	if len(given) == 0 {
		given = fallback
	}
	for _, name := range given {
		dir, err := filepath.Abs(name)
		if err != nil || name == "" || slices.Contains(dirs, dir) {
			return nil, cmp.Or(err, fmt.Errorf("%s %q: give each directory once, and none that is empty", flag, name))
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func printSiteNotes(w io.Writer, files site.Files, config node.Config) {
	if files.DataDir != "" && files.DataDir != config.Dir {
		fmt.Fprintf(w, "--data or HYRAX_DATA overrules the settings' directory, %s.\n", files.DataDir)
	}
	for _, note := range files.Notes {
		fmt.Fprintln(w, note)
	}
	printUnneeded(w, files.Unneeded)
}

func printUnneeded(w io.Writer, keys []string) {
	if len(keys) > 0 {
		fmt.Fprintf(w, "The node does not need these settings: %s.\n", strings.Join(keys, ", "))
	}
}

// place gives one node the address and the rack that the files imply.
func (f *siteFlags) place(ctx context.Context, files site.Files, config *node.Config) error {
	if len(f.racks) > 1 {
		return fmt.Errorf("--rack %s: a node is in one rack; a list is for --nodes", strings.Join(f.racks, ","))
	}
	own, given := config.Listen, config.Listen.IsValid()
	if !given && files.Host != "" {
		master, route, err := routeToHost(ctx, files.Host)
		switch own = route; {
		case err != nil:
			return fmt.Errorf("fs.defaultFS names the host %s: %w.\nCorrect it, or give --listen this machine's address", files.Host, err)
		case master == route || master.IsLoopback() || master.IsUnspecified():
			own, config.Listen = master, master
		case config.Join == "" && !node.HasJoined(config.Dir): // which would found a second cluster
			return fmt.Errorf("fs.defaultFS names %s, which is another machine.\nRun `hyrax token` there, and give this node the token with --join or %s", files.Host, joinVariable)
		}
	}
	if !given && files.BindHost != "" {
		var err error
		if config.Listen, _, err = routeToHost(ctx, files.BindHost); err != nil {
			return fmt.Errorf("dfs.namenode.rpc-bind-host is %s: %w", files.BindHost, err)
		}
	}
	if config.Rack != "" || files.TopologyScript == "" {
		return nil
	}
	host, err := os.Hostname()
	if own.IsValid() && !own.IsUnspecified() {
		host, err = own.String(), nil
	}
	if err == nil {
		config.Rack, err = topology.New(files.TopologyScript).Ask(ctx, host)
	}
	if err != nil {
		return fmt.Errorf("%w.\nCorrect the script, or give --rack", err)
	}
	return nil
}

// routeToHost returns a host's address, and this machine's on the way there. It sends nothing to the host.
func routeToHost(ctx context.Context, host string) (theirs, ours netip.Addr, err error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return theirs, ours, err
	}
	theirs = addresses[max(slices.IndexFunc(addresses, func(ip netip.Addr) bool { return ip.Unmap().Is4() }), 0)].Unmap() // as Hadoop prefers
	ours, err = node.RouteTo(netip.AddrPortFrom(theirs, 1).String())
	return theirs, ours, err
}
