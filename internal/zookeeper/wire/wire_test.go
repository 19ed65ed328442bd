package wire

import (
	"bytes"
	"testing"
)

func FuzzRequest(f *testing.F) {
	for _, q := range []Request{
		{Op: OpMulti, Steps: []Request{{Op: OpCreateTTL, Path: "/a", ACL: []ACL{{PermRead, ID{"ip", "::1"}}}, TTL: 5}, {Op: OpSetData, Data: []byte{}}}},
		{Op: OpSetWatches2, Rearm: &Rearm{Zxid: 3, Absent: []string{"/a"}, Recursive: []string{"/"}}}, {Op: OpAddWatch, Recursive: true}, {Op: OpAuth, Path: "digest"},
	} {
		var w Writer
		w.Request(&q)
		f.Add([]byte(w[4:]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var q Request
		var first, second Writer
		if q.Decode(body) != OK {
			return
		}
		first.Request(&q)
		code := q.Decode(first[4:])
		if second.Request(&q); code != OK || !bytes.Equal(first, second) {
			t.Errorf("%q comes back as %q, %v", first, second, code)
		}
	})
}

func FuzzQuota(f *testing.F) {
	f.Add([]byte("count=3,bytes=-1=;byteHardLimit=7;countHardLimit=x"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if q := ParseQuota(text); ParseQuota([]byte(q.String())) != q {
			t.Errorf("%+v does not survive as %s", q, q)
		}
	})
}
