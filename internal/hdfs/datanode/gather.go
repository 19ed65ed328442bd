package datanode

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// Apache's client streams packets of 63 KiB. Joining them saves most of the
// system calls here and on every later node, and lets the kernel use large pages.
const (
	gatherFrom  = 32 << 10              // a shorter packet is a flush, which someone waits for
	gatherPause = time.Millisecond      // the wait for one more packet
	gatherTime  = 50 * time.Millisecond // bounds how long a slow link holds back an ack
)

// An arrival is one packet, or several that follow on as one with the last's
// sequence number. It was read and verified, unless err says otherwise.
type arrival struct {
	transfer.Packet
	first int64 // sequence number
	data  []byte
	err   error
}

// A gatherer reads a writer's packets.
type gatherer struct {
	*upstream
	scheme checksum.Scheme

	sums    []byte
	next    transfer.Packet // whose data is yet to be read
	hasNext bool
}

// read returns the next arrival. Its sums last until the one after, and the caller gives its data back to the pool.
func (g *gatherer) read() (a arrival) {
	if a.Packet = g.next; !g.hasNext {
		a.Packet, a.err = g.ReadPacket(g.scheme)
	}
	a.first, g.hasNext = a.Seqno, false
	if g.owed.Add(1); a.err == nil {
		a.data, a.err = readData(g.Conn, a.Packet, g.scheme)
	}
	if a.err == nil && g.mayGrow(&a, a.Length) {
		a.Sums = append(g.sums[:0], a.Sums...)
		a.err = g.gather(&a)
		g.sums = a.Sums
	}
	return a
}

// mayGrow reports whether an arrival has room for another packet like its last.
func (g *gatherer) mayGrow(a *arrival, last int) bool {
	end := a.Offset + int64(a.Length)
	return last >= gatherFrom && a.Length+last <= cap(a.data) && !a.Sync && !a.Last && g.scheme.Floor(a.Offset) == a.Offset && g.scheme.Floor(end) == end
}

func (g *gatherer) gather(a *arrival) error {
	for began := time.Now(); g.Arrives(gatherPause); {
		p, err := g.ReadPacket(g.scheme)
		if err != nil {
			return err
		}
		if p.Offset != a.Offset+int64(a.Length) || p.Seqno != a.Seqno+1 || p.Seqno <= a.first || a.Length+p.Length > cap(a.data) {
			g.next, g.hasNext = p, true
			return nil
		}
		a.data = a.data[:a.Length+p.Length]
		if err := g.ReadData(a.data[a.Length:]); err != nil {
			return err
		}
		if err := g.scheme.Verify(p.Offset, a.data[a.Length:], p.Sums); err != nil {
			return err
		}
		a.Seqno, a.Length, a.Sync, a.Last, a.Sums = p.Seqno, len(a.data), p.Sync, p.Last, append(a.Sums, p.Sums...)
		if !g.mayGrow(a, p.Length) || time.Since(began) > gatherTime {
			break
		}
	}
	return nil
}

// readData reads and verifies a packet's data. The caller gives the buffer back, even after an error.
func readData(conn *transfer.Conn, p transfer.Packet, scheme checksum.Scheme) ([]byte, error) {
	if p.Length == 0 {
		return nil, nil
	}
	data := transfer.GetBuffer(p.Length)
	if err := conn.ReadData(data); err != nil {
		return data, err
	}
	return data, scheme.Verify(p.Offset, data, p.Sums)
}
