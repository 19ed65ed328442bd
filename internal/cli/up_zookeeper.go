package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/zookeeper/zoocfg"
)

// zooFile is a zoo.cfg. Its path is empty if there is none.
type zooFile struct {
	zoocfg.File
	path string
	self zoocfg.Server // zero unless the server.N lines are used
}

// readZoo takes --conf, which is a directory that may hold a zoo.cfg, or else such a file by any name.
func readZoo(conf string) (zoo zooFile, err error) {
	if conf == "" {
		return zoo, nil
	}
	if zoo.path = conf; !isFile(conf) {
		zoo.path = filepath.Join(conf, zoocfg.Name)
		if _, err := os.Lstat(zoo.path); errors.Is(err, fs.ErrNotExist) {
			return zooFile{}, nil
		}
	}
	if zoo.File, err = zoocfg.Read(zoo.path, os.Getenv("SERVER_JVMFLAGS")+" "+os.Getenv("JVMFLAGS")); err != nil {
		err = fmt.Errorf("cannot use the settings in %s:\n%w", zoo.path, err)
	}
	return zoo, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// apply adds the file to what the flags have set. The server.N lines count only for one node of an ensemble alone.
func (z *zooFile) apply(ctx context.Context, config *node.Config, single, zkServer bool) (err error) {
	if z.path == "" {
		return nil
	}
	if single && cmp.Or(config.Only, node.OnlyIn(config.Dir)) != "" {
		if z.self, err = z.Identify(); err != nil {
			return err
		}
		if z.self.Peer.Port != 0 || zkServer { // a lone server takes any port, since several may share a machine
			z.Ports[mesh.Peer] = z.self.Peer.Port
		}
	} else if len(z.Servers) > 0 {
		z.Unneeded = append(z.Unneeded, "server.N")
	}
	if z.DataDir != "" && z.NodeDir() != config.Dir {
		z.Unneeded = append(z.Unneeded, "dataDir")
	}
	for port, number := range z.Ports {
		if _, moved := config.Ports[port]; !moved {
			config.Ports[port] = number
		}
	}
	_, plain := z.Ports[mesh.ZooKeeper]
	z.ServerID = z.self.ID
	config.ZooKeeper = node.ZooKeeperConfig{Settings: z.Settings, TLS: z.TLS, TLSOnly: !plain, Listen: map[mesh.Port]netip.Addr{}}
	if err := z.takeOwnLine(ctx, config); err != nil {
		return err
	}
	for port, host := range z.Hosts {
		if config.ZooKeeper.Listen[port], _, err = routeToHost(ctx, host); err != nil {
			return fmt.Errorf("%s gives clients the address %s: %w", z.path, host, err)
		}
	}
	return nil
}

func (z *zooFile) takeOwnLine(ctx context.Context, config *node.Config) (err error) {
	if z.self.Peer.Port == 0 {
		return nil
	}
	if len(z.Servers) >= cluster.MostVoters {
		config.Voters = cmp.Or(config.Voters, cluster.MostVoters)
	}
	if config.Listen.IsValid() {
		return nil
	}
	if config.Listen, _, err = routeToHost(ctx, z.self.Peer.Host); err != nil {
		return fmt.Errorf("server.%d names the host %s: %w.\nCorrect it, or give --listen this machine's address", z.self.ID, z.self.Peer.Host, err)
	}
	if config.Listen.String() != groupHost(1) { // clients may come by that name or by localhost
		config.ZooKeeper.Listen[mesh.ZooKeeper], config.ZooKeeper.Listen[mesh.SecureZooKeeper] = netip.IPv4Unspecified(), netip.IPv4Unspecified()
	}
	return nil
}

func (z *zooFile) importCommand(dir string) string {
	sources := shellWord(z.DataDir)
	if z.LogDir != "" {
		sources += " " + shellWord(z.LogDir)
	}
	return fmt.Sprintf("`HYRAX_DATA=%s hyrax zk import %s`", shellWord(dir), sources)
}

func (z *zooFile) notes(dir string) (notes []string) {
	if z.HoldsApacheData() && !node.HasJoined(dir) {
		notes = append(notes, fmt.Sprintf("%s holds Apache ZooKeeper's data, which the node neither reads nor changes. Load it with %s.", z.DataDir, z.importCommand(dir)))
	}
	if z.self.Peer.Port != 0 && len(z.Servers) > cluster.MostVoters {
		notes = append(notes, fmt.Sprintf("%d of the %d servers vote, and the others are spares.", cluster.MostVoters, len(z.Servers)))
	}
	return notes
}
