package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// tutorialPort is where Hadoop's tutorials put the NameNode. Other programs use it too, so a node does without if it is taken.
const tutorialPort = 9000

var yarnPorts = []mesh.Port{mesh.YARN, mesh.Masters, mesh.Containers, mesh.YARNWeb, mesh.History}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// listen binds every port, and returns this node's addresses. Connections wait in the
// kernel until the services are built, so a client that is early is served, not refused.
// peers are the other members' addresses, and last is where this node was before.
func (n *Node) listen(ctx context.Context, peers []string, last mesh.Member) (mesh.Member, error) {
	ip, host, err := n.chooseAddress(peers, last)
	if err != nil {
		return mesh.Member{}, err
	}
	self := mesh.Member{Host: host, Rack: cmp.Or(n.config.Rack, last.Rack), Ports: map[mesh.Port]int{}, AdvertisedHost: n.config.AdvertisedHost, AdvertisedPorts: n.config.AdvertisedPorts}
	self.Hosts = map[mesh.Port]string{}
	for _, port := range n.config.ports() {
		at := cmp.Or(n.config.ZooKeeper.Listen[port], ip)
		listener, err := n.bind(ctx, at, port, last.Ports[port])
		if err != nil {
			return mesh.Member{}, err
		}
		if !at.IsUnspecified() && at != ip {
			self.Hosts[port] = at.String()
		}
		n.listeners[port] = n.adopt(listener)
		self.Ports[port] = int(platform.AddrPort(listener.Addr()).Port())
	}
	if self.Ports[mesh.HDFS] == UsualPorts[mesh.HDFS] && !n.config.Embedded {
		if listener, err := platform.Listen(ctx, netip.AddrPortFrom(ip, tutorialPort).String()); err == nil {
			n.tutorial = n.adopt(listener)
		}
	}
	return self, n.listenUnix(ctx)
}

// followsShuffle reports whether a port that was not moved takes a free number, because the node shares
// its machine with another that runs jobs: it had to move the shuffle port for that.
func (c *Config) followsShuffle(port mesh.Port) bool {
	shuffle, moved := c.Ports[mesh.Shuffle]
	return moved && shuffle != UsualPorts[mesh.Shuffle] && slices.Contains(yarnPorts, port)
}

// ports returns those that a node opens.
func (c *Config) ports() []mesh.Port {
	ports := []mesh.Port{mesh.Peer}
	if c.Only == "" {
		ports = append(append(ports, mesh.HDFS, mesh.Data, mesh.Web, mesh.Shuffle), yarnPorts...)
	}
	if c.ZooKeeper.TLS == nil || !c.ZooKeeper.TLSOnly {
		ports = append(ports, mesh.ZooKeeper)
	}
	if c.ZooKeeper.TLS != nil {
		ports = append(ports, mesh.SecureZooKeeper)
	}
	return ports
}

// chooseAddress returns the address to bind, and the one by which other nodes reach it.
func (n *Node) chooseAddress(peers []string, last mesh.Member) (ip netip.Addr, host string, err error) {
	ip = n.config.Listen
	route, routed := firstRoute(peers)
	if !ip.IsValid() {
		ip = loopback
		if previous, err := netip.ParseAddr(last.Host); err == nil && len(peers) > 0 {
			ip = previous
		} else if routed {
			ip = route
		}
	}
	switch {
	case ip.IsLoopback() && routed && !route.IsLoopback():
		return ip, "", fmt.Errorf("the other nodes, such as %s, cannot reach %s.\nUse --listen %s", peers[0], ip, route)
	case !ip.IsUnspecified():
		return ip, ip.String(), nil
	case routed:
		return ip, route.String(), nil
	}
	return ip, ownAddress(n.config.AdvertisedHost).String(), nil
}

// firstRoute is RouteTo for the first peer that has a route.
func firstRoute(peers []string) (netip.Addr, bool) {
	for _, peer := range peers {
		if local, err := RouteTo(peer); err == nil {
			return local, true
		}
	}
	return netip.Addr{}, false
}

// RouteTo returns this machine's address on the way to a HOST:PORT. It sends nothing there.
func RouteTo(address string) (netip.Addr, error) {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}

// ownAddress picks one of this machine's addresses: the preferred one if it is its own, or else the first that is not loopback.
func ownAddress(preferred string) netip.Addr {
	addresses, _ := net.InterfaceAddrs() // without them only loopback is known
	chosen := loopback
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		if ip := prefix.Addr(); err == nil && ip.IsGlobalUnicast() {
			if ip.String() == preferred {
				return ip
			}
			if chosen.IsLoopback() || (ip.Is4() && !chosen.Is4()) {
				chosen = ip
			}
		}
	}
	return chosen
}

func (n *Node) bind(ctx context.Context, ip netip.Addr, port mesh.Port, lastNumber int) (net.Listener, error) {
	number, moved := n.config.Ports[port]
	if !moved && !n.config.followsShuffle(port) {
		number = UsualPorts[port]
	}
	at := func(number int) string { return netip.AddrPortFrom(ip, uint16(number)).String() }
	if number == 0 && lastNumber != 0 && lastNumber != UsualPorts[port] && !n.config.Embedded {
		if listener, err := platform.Listen(ctx, at(lastNumber)); err == nil {
			return listener, nil
		}
	}
	listener, err := platform.Listen(ctx, at(number))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("the %s port, %s, is in use.\nStop the program that has it (often another Hyrax node, or Apache Hadoop or ZooKeeper), "+
			"or move it with --port %[1]s=NUMBER; --port all=0 picks free ports", port, at(number))
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("%s is not an address of this machine.\nGive --listen one that is; --advertise sets what clients are told", ip)
	case err != nil:
		return nil, fmt.Errorf("cannot open the %s port: %w.\nMove it with --port %[1]s=NUMBER", port, err)
	}
	return listener, nil
}

// listenUnix opens the socket to every local user, who is then exactly themselves, as over loopback.
func (n *Node) listenUnix(ctx context.Context) error {
	path := filepath.Join(n.config.Dir, datadir.SocketFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // we hold the lock, so it is a dead node's
		return err
	}
	listener, err := platform.Listen(ctx, datadir.Socket(n.config.Dir))
	if err != nil {
		return fmt.Errorf("cannot open the node's socket: %w.\nGive --data a short path on a local disk", err)
	}
	n.socket = n.adopt(listener)
	n.onClose(func() { _ = os.Remove(path) }) // the next start would remove it
	return os.Chmod(path, 0o666)
}

func (n *Node) adopt(listener net.Listener) net.Listener {
	if n.config.WrapListener != nil {
		listener = n.config.WrapListener(listener)
	}
	n.onClose(func() { _ = listener.Close() }) // its service may have closed it
	return listener
}
