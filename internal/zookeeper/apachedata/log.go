package apachedata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	recordHeader = 12
	recordEnd    = 'B'

	// The kinds of transaction that no client's request has.
	opCreateSession   wire.Op = -10
	opDeleteContainer wire.Op = 20
)

var errMalformed = errors.New("is malformed")

// replay applies the transactions of a log that follow s.zxid. It returns the offset of a last record that a crash cut short, or 0.
//
//	log     header | record... | zeros
//	record  Adler-32 of the transaction(8) | its length(4) | transaction | 'B'
func (s *state) replay(log []byte) (torn int, err error) {
	header := []byte(logMagic + fileVersion)
	if log = bytes.TrimRight(log, "\x00"); bytes.HasPrefix(header, log) {
		return 0, nil // nothing was written to it
	} else if !bytes.HasPrefix(log, header) {
		return 0, errors.New("there is no log's header at offset 0")
	}
	for offset := headerSize; offset < len(log); {
		transaction, whole, err := cutRecord(log[offset:])
		if err == nil && !whole {
			return offset, nil
		} else if err == nil {
			err = s.apply(bytes.Clone(transaction))
		}
		if err != nil {
			return 0, fmt.Errorf("the record at offset %d %w", offset, err)
		}
		offset += recordHeader + len(transaction) + 1
	}
	return 0, nil
}

// cutRecord takes the rest of a log, without its zeros.
func cutRecord(rest []byte) (transaction []byte, whole bool, err error) {
	if len(rest) < recordHeader {
		return nil, false, nil
	}
	sum, length, body := binary.BigEndian.Uint64(rest), int64(binary.BigEndian.Uint32(rest[8:])), rest[recordHeader:]
	switch {
	case length < int64(len(body)) && body[length] == recordEnd && sum == uint64(adler32.Checksum(body[:length])):
		return body[:length], true, nil
	case length < int64(len(body)) || sum>>32 != 0:
		return nil, false, errors.New("is damaged")
	}
	// It reaches past the log's end, which is also how a damaged length looks.
	prefix := adler32.New()
	for {
		end := bytes.IndexByte(body, recordEnd)
		if end < 0 {
			return nil, false, nil
		}
		if prefix.Write(body[:end]); sum == uint64(prefix.Sum32()) {
			return nil, false, errors.New("has a damaged length")
		}
		prefix.Write(body[end : end+1])
		body = body[end+1:]
	}
}

// stamp is the start of a transaction.
type stamp struct{ session, zxid, time int64 }

func (s *state) apply(transaction []byte) error {
	r := wire.NewReader(transaction)
	session, _, zxid, time, op := r.Int64(), r.Int32(), r.Int64(), r.Int64(), wire.Op(r.Int32())
	const counter, firstEpoch = 1<<32 - 1, 1 << 32
	switch {
	case r.Bad():
		return errMalformed
	case zxid <= s.zxid:
		return nil
	case s.fromNothing && s.zxid == 0 && zxid != 1 && zxid != firstEpoch+1:
		return fmt.Errorf("has zxid %#x, and there is no snapshot of what came before", zxid)
	case zxid != s.zxid+1 && (zxid&counter != 1 || zxid>>32 == s.zxid>>32):
		return fmt.Errorf("has zxid %#x, and the transactions between %#x and that are missing", zxid, s.zxid)
	}
	s.zxid, s.transactions, s.jumped = zxid, s.transactions+1, s.jumped || zxid != s.zxid+1
	defer func() { s.digest = digestAfter(transaction, r.Left()) }()
	if op == wire.OpMulti {
		return s.applyMulti(stamp{session, zxid, time}, &r)
	}
	return s.applyOne(stamp{session, zxid, time}, op, &r)
}

func (s *state) applyMulti(at stamp, r *wire.Reader) error {
	ops := make([]wire.Op, r.Count(8))
	steps := make([]wire.Reader, len(ops))
	for i := range ops {
		if ops[i], steps[i] = wire.Op(r.Int32()), wire.NewReader(r.Buffer()); ops[i] == wire.OpError {
			return nil // it failed as a whole
		}
	}
	if r.Bad() {
		return errMalformed
	}
	for i := range ops {
		if err := s.applyOne(at, ops[i], &steps[i]); err != nil {
			return err
		}
	}
	return nil
}

// applyOne passes over a node that is missing: the snapshot came to it after a later transaction had deleted it.
func (s *state) applyOne(at stamp, op wire.Op, r *wire.Reader) error {
	switch op {
	case wire.OpError, wire.OpCheck:
	case opCreateSession:
		s.sessions[at.session] = true
	case wire.OpCloseSession:
		var paths []string
		if r.Left() > 0 {
			paths = r.Texts() // before 3.6 there are none, and by a setting there may be a digest instead
		}
		s.closeSession(at, paths)
		return nil
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		path, n := r.Text(), &node{data: r.Buffer(), acl: r.ACL(), czxid: at.zxid, mzxid: at.zxid, pzxid: at.zxid, ctime: at.time, mtime: at.time}
		if op == wire.OpCreateContainer {
			n.owner = containerOwner
		} else if op != wire.OpCreateTTL && r.Bool() {
			n.owner = at.session
		}
		creates := r.Int32()
		if op == wire.OpCreateTTL {
			n.owner = ttlOwner | r.Int64()
		}
		s.create(path, n, creates)
	case wire.OpDelete, opDeleteContainer:
		s.delete(r.Text(), at.zxid)
	case wire.OpSetData, wire.OpReconfig:
		if n, data, version := s.nodes[r.Text()], r.Buffer(), r.Int32(); n != nil {
			n.data, n.version, n.mzxid, n.mtime = data, version, at.zxid, at.time
		}
	case wire.OpSetACL:
		if n, acl, version := s.nodes[r.Text()], r.ACL(), r.Int32(); n != nil {
			n.acl, n.aclVersion = acl, version
		}
	default:
		return fmt.Errorf("is of the unknown kind %d", op)
	}
	if r.Bad() {
		return errMalformed
	}
	return nil
}
