package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// The quota of a path P is kept in two children of QuotaRoot+P: clients write the one, and the server the other.
const (
	QuotaRoot   = "/zookeeper/quota"
	QuotaLimits = "zookeeper_limits"
	QuotaStats  = "zookeeper_stats"
)

// Quota is what either of those holds. -1 is no limit.
type Quota struct{ Count, Bytes, HardCount, HardBytes int64 }

// ParseQuota takes what it cannot read for no limit, since any client may have written it.
func ParseQuota(data []byte) Quota {
	q := Quota{-1, -1, -1, -1}
	fields := map[string]*int64{"count": &q.Count, "bytes": &q.Bytes, "countHardLimit": &q.HardCount, "byteHardLimit": &q.HardBytes}
	for pair := range strings.FieldsFuncSeq(string(data), func(c rune) bool { return c == ',' || c == ';' }) {
		name, value, _ := strings.Cut(strings.TrimSuffix(pair, "="), "=")
		if n, err := strconv.ParseInt(value, 10, 64); err == nil && fields[name] != nil {
			*fields[name] = n
		}
	}
	return q
}

func (q Quota) String() string {
	text := fmt.Sprintf("count=%d,bytes=%d", q.Count, q.Bytes)
	if q.HardCount == -1 && q.HardBytes == -1 {
		return text
	}
	return fmt.Sprintf("%s=;byteHardLimit=%d;countHardLimit=%d", text, q.HardBytes, q.HardCount)
}
