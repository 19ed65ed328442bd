package harness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// StartEnsemble runs Hyrax nodes on 127.0.0.1 and up, each a server of its own so that it can be killed.
// The caller stops those that it returns, even after an error.
func StartEnsemble(dir string, size int, args ...string) (nodes []*Server, err error) {
	for i := 1; i <= size; i++ {
		own := append([]string{"--listen", fmt.Sprint("127.0.0.", i)}, args...)
		if i > 1 {
			cmd := nodes[0].Hyrax("token")
			cmd.Env = Environment("HYRAX_DATA=" + filepath.Join(nodes[0].Dir, "data"))
			token, err := Output(cmd)
			if err != nil {
				return nodes, err
			}
			own = append(own, "--join", strings.TrimSpace(token))
		}
		node, err := StartHyrax(filepath.Join(dir, strconv.Itoa(i)), own...)
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// ZooKeeperLeader returns which of the addresses says that it leads.
func ZooKeeperLeader(addresses []string) (int, error) {
	for i, address := range addresses {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second)) // a node that fails to answer is passed over
		_, _ = io.WriteString(conn, "srvr")
		answer, _ := io.ReadAll(conn)
		if _ = conn.Close(); strings.Contains(string(answer), "Mode: leader") {
			return i, nil
		}
	}
	return 0, errors.New("no ZooKeeper server says that it leads")
}
