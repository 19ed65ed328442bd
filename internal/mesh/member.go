package mesh

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// ID names a node for as long as it keeps its data. Zero is no node.
type ID uint64

// String returns 16 hexadecimal digits. Hadoop's clients see them as the DataNode's UUID.
func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// ParseID reverses String.
func ParseID(text string) (ID, error) {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || id == 0 {
		return 0, fmt.Errorf("%.64q is not a node id", text)
	}
	return ID(id), nil
}

// Port names one of a node's listeners.
type Port string

// The ports of a node.
const (
	HDFS    Port = "hdfs"    // Hadoop RPC from clients
	Data    Port = "data"    // HDFS blocks
	Web     Port = "web"     // WebHDFS and fsck
	Shuffle Port = "shuffle" // tasks' output
	Peer    Port = "peer"    // other nodes

	YARN       Port = "yarn"            // the resource manager's clients
	Masters    Port = "yarn-masters"    // application masters' calls to it
	Containers Port = "yarn-containers" // their calls to this node
	YARNWeb    Port = "yarn-web"        // its REST API
	History    Port = "history"         // MapReduce's job history

	ZooKeeper       Port = "zookeeper"     // ZooKeeper's clients
	SecureZooKeeper Port = "zookeeper-tls" // the same, where a zoo.cfg sets it up
)

// Endpoint is a host and a port number.
type Endpoint struct {
	Host string
	Port int
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// Member says where a node is. Its maps are shared, and never changed.
type Member struct {
	ID    ID
	Host  string // where other nodes and tasks reach it
	Ports map[Port]int
	Rack  string `cbor:",omitempty" json:",omitempty"` // such as /row1/rack2; see Location
	// Hosts holds the ports that listen elsewhere than on Host.
	Hosts map[Port]string `cbor:",omitempty" json:",omitempty"`

	// Clients use these instead, where given.
	AdvertisedHost  string
	AdvertisedPorts map[Port]int
}

// Equal reports whether two members are the same node at the same addresses.
func (m Member) Equal(other Member) bool {
	return m.ID == other.ID && m.Host == other.Host && m.Rack == other.Rack && m.AdvertisedHost == other.AdvertisedHost &&
		maps.Equal(m.Ports, other.Ports) && maps.Equal(m.Hosts, other.Hosts) && maps.Equal(m.AdvertisedPorts, other.AdvertisedPorts)
}

// DefaultRack holds the nodes that were given no other.
const DefaultRack = "/default-rack"

// Location returns the node's rack.
func (m Member) Location() string { return cmp.Or(m.Rack, DefaultRack) }

// Address returns where nodes and tasks reach a port.
func (m Member) Address(port Port) Endpoint {
	return Endpoint{cmp.Or(m.Hosts[port], m.Host), m.Ports[port]}
}

// Front returns the address by which people know the node: that of the first service that it has.
func (m Member) Front() Endpoint {
	for _, port := range []Port{HDFS, ZooKeeper} {
		if m.Ports[port] != 0 {
			return m.Address(port)
		}
	}
	return m.Address(SecureZooKeeper)
}

// Advertised returns where clients reach a port.
func (m Member) Advertised(port Port) Endpoint {
	address := m.Address(port)
	if m.AdvertisedHost != "" {
		address.Host = m.AdvertisedHost
	}
	if number, moved := m.AdvertisedPorts[port]; moved {
		address.Port = number
	}
	return address
}

// GoesBy reports whether a name is the member's id, or a HOST or a HOST:PORT of its data port, inner or advertised.
func (m Member) GoesBy(name string) bool {
	inner, outer := m.Address(Data), m.Advertised(Data)
	names := []string{m.ID.String(), inner.Host, inner.String(), outer.Host, outer.String()}
	return slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
}

// AddressFor returns the address to hand to the client of a call that came in at the node entry.
func (m Member) AddressFor(port Port, call rpc.Call, entry ID) Endpoint {
	if call.Principal.Task || call.Principal.Proof == auth.Node || !call.Local.IsValid() {
		return m.Address(port) // inside the cluster
	}
	address := m.Advertised(port)
	if m.ID == entry && m.AdvertisedHost == "" && m.Hosts[port] == "" {
		address.Host = call.Local.Addr().String() // it has just worked
	}
	return address
}

// IDs returns the members' ids, in the same order.
func IDs(members []Member) []ID {
	ids := make([]ID, len(members))
	for i, member := range members {
		ids[i] = member.ID
	}
	return ids
}
