package zkcli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const maxTTL = 1<<40 - 1 // milliseconds

func (c *call) mode() (mode wire.Mode, ttl time.Duration, err error) {
	ephemeral, sequential, container, timed := c.has('e'), c.has('s'), c.has('c'), c.has('t')
	millis, err := strconv.ParseInt(c.flags['t'], 10, 64)
	switch {
	case container && (ephemeral || sequential):
		return 0, 0, failure("-c cannot be combined with -s or -e. Containers cannot be ephemeral or sequential.")
	case timed && err != nil:
		return 0, 0, failure("-t argument must be a long value")
	case timed && ephemeral:
		return 0, 0, failure("TTLs cannot be used with Ephemeral znodes")
	case timed && container:
		return 0, 0, failure("TTLs cannot be used with Container znodes")
	case timed && (millis <= 0 || millis > maxTTL):
		return 0, 0, failure(fmt.Sprint("ttl must be positive and cannot be larger than: ", int64(maxTTL)))
	case timed && sequential:
		mode = wire.SequentialWithTTL
	case timed:
		mode = wire.WithTTL
	case container:
		mode = wire.Container
	case ephemeral && sequential:
		mode = wire.EphemeralSequential
	case ephemeral:
		mode = wire.Ephemeral
	case sequential:
		mode = wire.PersistentSequential
	}
	return mode, time.Duration(millis) * time.Millisecond, nil
}

func (s *shell) create(c *call) error {
	mode, ttl, err := c.mode()
	q := client.Create(c.args[0], nil, wire.OpenACL, mode, ttl)
	if len(c.args) > 1 {
		q.Data = []byte(c.args[1])
	}
	if len(c.args) > 2 && err == nil {
		q.ACL, err = parseACL(c.args[2])
	}
	if err != nil {
		return err
	}
	result, err := s.zk.Do(s.ctx, q, nil)
	if err == nil {
		fmt.Fprintln(s.errOut, "Created", result.Path)
	}
	return err
}

func (s *shell) set(c *call) error {
	version, err := c.version(2)
	if err != nil {
		return err
	}
	data := []byte(c.args[1])
	if c.has('b') {
		if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(c.args[1], "=")); err != nil {
			return fmt.Errorf("-b takes base64: %w", err)
		}
	}
	stat, err := s.zk.Set(s.ctx, c.args[0], data, version)
	s.printStatIf(err == nil && c.has('s'), stat)
	return err
}

func (s *shell) delete(c *call) error {
	version, err := c.version(1)
	if err != nil {
		return err
	} else if len(c.args) > 1 {
		fmt.Fprintln(s.errOut, "'delete path [version]' has been deprecated. Please use 'delete [-v version] path' instead.")
	}
	return s.zk.Delete(s.ctx, c.args[0], version)
}

func (s *shell) rmr(c *call) error {
	fmt.Fprintln(s.errOut, "The command 'rmr' has been deprecated. Please use 'deleteall' instead.")
	return s.deleteAll(c)
}

// deleteAll deletes nothing unless it can list everything.
func (s *shell) deleteAll(c *call) error {
	batchSize, err := strconv.Atoi(cmp.Or(c.flags['b'], "1000"))
	if err != nil {
		return failure("-b argument must be an int value")
	} else if c.args[0] == "/" {
		return failure("The root cannot be deleted. Delete its children, other than /zookeeper, one by one")
	}
	var steps []wire.Request
	err = s.walk(c.args[0], nil, func(path string) error {
		steps = append(steps, wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion})
		return nil
	})
	for slices.Reverse(steps); err == nil && len(steps) > 0; {
		const stepOverhead = 32
		count := 0
		for size := 0; count < min(len(steps), max(batchSize, 1)) && size < wire.MaxPacket/2; count++ {
			size += stepOverhead + len(s.config.Servers) + len(steps[count].Path) // the servers end with any chroot
		}
		results, err := s.zk.Multi(s.ctx, steps[:count]...)
		if err != nil {
			faulty := max(slices.IndexFunc(results, func(r client.Result) bool { return r.Code != wire.OK }), 0)
			return fmt.Errorf("%w\n%w", failure("Failed to delete some node(s) in the subtree!"), explain(err, steps[min(faulty, count-1)].Path))
		}
		steps = steps[count:]
	}
	return err
}

// setACL with -R lists the whole subtree first, since the new list may forbid that.
func (s *shell) setACL(c *call) error {
	version, err := c.version(len(c.args))
	if err != nil {
		return err
	}
	list, err := parseACL(c.args[1])
	if err != nil {
		return err
	} else if !c.has('R') {
		stat, err := s.zk.SetACL(s.ctx, c.args[0], list, version)
		s.printStatIf(err == nil && c.has('s'), stat)
		return err
	}
	var paths []string
	if err := s.walk(c.args[0], nil, func(path string) error { paths = append(paths, path); return nil }); err != nil {
		return err
	}
	var failures []error
	for paths := range slices.Chunk(paths, walkAhead) {
		calls := make([]*client.Call, len(paths))
		for i, path := range paths {
			calls[i] = s.zk.Start(s.ctx, wire.Request{Op: wire.OpSetACL, Path: path, ACL: list, Version: version}, nil)
		}
		for i, path := range paths {
			if _, err := calls[i].Wait(); err != nil {
				failures = append(failures, explain(err, path))
			}
		}
	}
	return errors.Join(failures...)
}

func (s *shell) addAuth(c *call) error {
	err := s.zk.AddAuth(s.ctx, c.args[0], []byte(c.argument(1)))
	if errors.Is(err, wire.AuthFailed) {
		<-s.zk.Done()
		return failure("The server refused the scheme " + c.args[0] + ", and closed the connection. Use connect, and then digest")
	}
	return err
}
