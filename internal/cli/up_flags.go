package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
)

const (
	// joinVariable takes the place of --join, whose value other users of the machine can see.
	joinVariable    = "HYRAX_JOIN"
	zkServerFlag    = "as-zkserver"
	allPorts        = "all"
	minTaskMemoryMB = 64
)

type upFlags struct {
	siteFlags
	data, listen, advertise, join, only, taskMemory string
	ports, trust                                    []string
	nodes, taskCores                                int
	detach, inGroup, zkServer                       bool
}

func (f *upFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.data, "data", "", "keep the data in `DIR` (default: HYRAX_DATA, or ~/.local/share/hyrax)")
	flags.BoolVar(&f.detach, "detach", false, "run in the background, until hyrax down")
	flags.IntVar(&f.nodes, "nodes", 0, "run `N` nodes on 127.0.0.1 to 127.0.0.N, with their data in DIR/1 to DIR/N")
	flags.StringVar(&f.only, "only", "", "make a cluster that runs just this `SERVICE`, which must be zookeeper; later starts keep to it")
	flags.StringVar(&f.listen, "listen", "", "listen on this `IP` address (default: 127.0.0.1, or the one that reaches the other nodes)")
	flags.StringVar(&f.join, "join", "", "join the cluster that issued `TOKEN` (or set "+joinVariable+")")
	flags.StringSliceVar(&f.trust, "trust", nil, "let clients in the network `CIDR` take any user name, as Hadoop does")
	flags.StringVar(&f.advertise, "advertise", "", "tell clients this `HOST[,NAME=PORT...]`, for a node behind remapped ports")
	flags.StringSliceVar(&f.ports, "port", nil, "move a port, as `NAME=PORT`: "+portNames()+"; 0 or all=0 picks free ones")
	flags.StringVar(&f.taskMemory, "task-memory", "", "memory for all tasks on the node, in `MB` or as 4g (default: half of the machine's)")
	flags.IntVar(&f.taskCores, "task-cores", 0, "run up to `N` tasks at once (default: one a core)")
	f.siteFlags.define(flags)
	flags.BoolVar(&f.inGroup, "in-group", false, "")
	flags.BoolVar(&f.zkServer, zkServerFlag, false, "")
	flags.Lookup("in-group").Hidden, flags.Lookup(zkServerFlag).Hidden = true, true
}

func (f *upFlags) config(files site.Files) (config node.Config, err error) {
	config.Join, config.Only = cmp.Or(f.join, os.Getenv(joinVariable)), strings.ToLower(f.only)
	if config.Dir, err = siteDataDir(f.data, files); err != nil {
		return config, err
	}
	if config.Listen, err = parseListen(f.listen); err != nil {
		return config, err
	}
	if config.Ports, err = parsePorts("--port", f.ports, 0); err != nil {
		return config, err
	}
	if config.AdvertisedHost, config.AdvertisedPorts, err = parseAdvertise(f.advertise); err != nil {
		return config, err
	}
	if config.Trust, err = parseTrust(f.trust); err != nil {
		return config, err
	}
	if config.Capacity.VCores = f.taskCores; f.taskCores < 0 {
		return config, fmt.Errorf("--task-cores %d: give 1 or more", f.taskCores)
	}
	if config.Capacity.MemoryMB, err = parseTaskMemory(f.taskMemory); err != nil {
		return config, err
	}
	err = f.apply(files, &config)
	return config, err
}

func dataDir(flag string) (string, error) {
	if flag == "" {
		return datadir.Default()
	}
	return filepath.Abs(flag)
}

// dataOption returns the option that names dir, or "" for the default directory.
func dataOption(dir string) string {
	if usual, _ := datadir.Default(); dir == usual {
		return ""
	}
	return " --data " + shellWord(dir)
}

func parseListen(text string) (netip.Addr, error) {
	switch text {
	case "":
		return netip.Addr{}, nil
	case "localhost":
		text = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, fmt.Errorf("--listen %s: give an IP address with no port, such as 10.0.0.1, or 0.0.0.0 for all; --port moves ports", text)
	}
	return ip.Unmap(), nil
}

func portNames() string {
	var names []string
	for _, port := range slices.Sorted(maps.Keys(node.UsualPorts)) {
		names = append(names, fmt.Sprintf("%s=%d", port, node.UsualPorts[port]))
	}
	return strings.Join(names, ", ")
}

func parsePorts(flag string, pairs []string, lowest uint64) (map[mesh.Port]int, error) {
	ports := map[mesh.Port]int{}
	if lowest == 0 && slices.Contains(pairs, allPorts+"=0") {
		ports = node.FreePorts()
		pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool { return pair == allPorts+"=0" })
	}
	for _, pair := range pairs {
		name, text, _ := strings.Cut(strings.ToLower(pair), "=")
		number, err := strconv.ParseUint(text, 10, 16)
		if _, known := node.UsualPorts[mesh.Port(name)]; !known || err != nil || number < lowest {
			return nil, fmt.Errorf("%s %s: give a name and a port number, as in %s", flag, pair, portNames())
		}
		ports[mesh.Port(name)] = int(number)
	}
	return ports, nil
}

func parseAdvertise(text string) (host string, ports map[mesh.Port]int, err error) {
	items := conf.SplitList(text)
	if len(items) == 0 {
		return "", nil, nil
	}
	host = items[0]
	ip, err := netip.ParseAddr(host)
	if ip.IsUnspecified() || (err != nil && strings.ContainsAny(host, ":=/ ")) {
		return "", nil, fmt.Errorf("--advertise %s: give the host that clients use and then any remapped ports, as in example.com,hdfs=18020,data=19866", text)
	}
	if ports, err = parsePorts("--advertise", items[1:], 1); err != nil {
		return "", nil, err
	}
	for port := range ports {
		if port == mesh.Peer || port == mesh.Shuffle {
			return "", nil, fmt.Errorf("--advertise %s: only nodes use the %s port, and they reach it directly at the --listen address: leave it out", text, port)
		}
	}
	return host, ports, nil
}

func parseTrust(networks []string) ([]netip.Prefix, error) {
	var trust []netip.Prefix
	for _, text := range networks {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if ip, ipErr := netip.ParseAddr(strings.TrimSpace(text)); ipErr == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trust %s: give a network such as 10.0.0.0/24, or one IP address", text)
		}
		trust = append(trust, network)
	}
	return trust, nil
}

func parseTaskMemory(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	size := strings.TrimSuffix(strings.ToLower(text), "b")
	if _, err := strconv.Atoi(text); err == nil {
		size += "m"
	}
	bytes, err := conf.ParseBytes(size)
	if err != nil || bytes>>20 < minTaskMemoryMB {
		return 0, fmt.Errorf("--task-memory %s: give at least %d MB, as 512, 512m or 4g", text, minTaskMemoryMB)
	}
	return int(bytes >> 20), nil
}
