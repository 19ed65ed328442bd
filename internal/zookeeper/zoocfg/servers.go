package zoocfg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// Server is a line such as server.1=host:2888:3888;2181. A node needs only the first of the ports between servers.
type Server struct {
	ID   uint64
	Peer mesh.Endpoint
	// Client is zero, or has no Host, if the line leaves that out.
	Client mesh.Endpoint
}

const hostPattern = `(\[[0-9A-Fa-f:.]+\]|[\w.-]+)`

var serverPattern = regexp.MustCompile(`^` + hostPattern + `:(\d+):\d+(?::(?i:participant))?\s*(?:;\s*(?:` + hostPattern + `:)?(\d+))?$`)

func (r *reader) servers() {
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		number, isServer := strings.CutPrefix(key, "server.")
		if !isServer {
			continue
		}
		line := r.text(key)
		server, ok := parseServer(number, line)
		switch {
		case strings.Contains(strings.ToLower(line), ":observer"):
			r.refuse(key, line, "Hyrax chooses which nodes vote, and the others observe. Leave the role out")
		case !ok:
			r.refuse(key, line, "give server.NUMBER=HOST:PORT:PORT, and after that ;[HOST:]PORT for clients if you like")
		case slices.ContainsFunc(r.Servers, func(other Server) bool { return other.Peer == server.Peer || other.ID == server.ID }):
			r.refuse(key, line, "another server has that number, or that host and port. Give each its own")
		default:
			r.Servers = append(r.Servers, server)
		}
	}
	slices.SortFunc(r.Servers, func(a, b Server) int { return cmp.Compare(a.ID, b.ID) })
}

func parseServer(number, line string) (server Server, ok bool) {
	parts := serverPattern.FindStringSubmatch(line)
	if parts == nil {
		return server, false
	}
	id, idErr := strconv.ParseUint(number, 10, 64)
	peer, peerErr := strconv.ParseUint(parts[2], 10, 16)
	client, clientErr := strconv.ParseUint(cmp.Or(parts[4], "0"), 10, 16)
	return Server{
		ID:     id,
		Peer:   mesh.Endpoint{Host: strings.Trim(parts[1], "[]"), Port: int(peer)},
		Client: mesh.Endpoint{Host: strings.Trim(parts[3], "[]"), Port: int(client)},
	}, cmp.Or(idErr, peerErr, clientErr) == nil && peer != 0
}

// Identify returns the server that the file myid in dataDir names, and takes its line's client port.
// It returns the zero Server if none is listed.
func (f *File) Identify() (Server, error) {
	if len(f.Servers) == 0 {
		return Server{}, nil
	}
	self := f.Servers[0]
	if len(f.Servers) > 1 {
		if f.DataDir == "" {
			return Server{}, errors.New("there are server.N lines but no dataDir.\nAdd one, with this server's N in the file myid there")
		}
		path := filepath.Join(f.DataDir, "myid")
		text, err := conf.ReadText(path)
		if err != nil {
			return Server{}, fmt.Errorf("%w.\nPut the N of this server's server.N line in that file", err)
		}
		id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		i := slices.IndexFunc(f.Servers, func(s Server) bool { return s.ID == id })
		if err != nil || i < 0 {
			return Server{}, fmt.Errorf("%s holds %.32q.\nPut the N of this server's server.N line in it", path, text)
		}
		self = f.Servers[i]
	}
	if self.Client.Port == 0 {
		return self, nil
	}
	if port, given := f.Ports[mesh.ZooKeeper]; given && port != self.Client.Port {
		return Server{}, fmt.Errorf("clientPort is %d, but server.%d gives clients %d.\nLeave one out", port, self.ID, self.Client.Port)
	}
	if f.Ports[mesh.ZooKeeper] = self.Client.Port; self.Client.Host != "" {
		f.Hosts[mesh.ZooKeeper] = self.Client.Host
	}
	return self, nil
}
