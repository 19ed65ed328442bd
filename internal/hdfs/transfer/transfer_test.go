package transfer

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// loop is a socket that reads back what was written.
type loop struct {
	net.Conn
	buffer bytes.Buffer
}

func (l *loop) Read(p []byte) (int, error)       { return l.buffer.Read(p) }
func (l *loop) Write(p []byte) (int, error)      { return l.buffer.Write(p) }
func (l *loop) SetReadDeadline(time.Time) error  { return nil }
func (l *loop) SetWriteDeadline(time.Time) error { return nil }

func TestPacketsRoundTrip(t *testing.T) {
	conn := NewConn(&loop{})
	for _, size := range []int{1, 512, 513, copyLimit + 1} {
		data := bytes.Repeat([]byte{7}, size)
		want := Packet{Offset: 1024, Seqno: 3, Length: size, Sync: size == 1, Sums: checksum.Default.Append(nil, data)}
		err := errors.Join(conn.QueuePacket(want, data), conn.Flush())
		got, readErr := conn.ReadPacket(checksum.Default)
		back := make([]byte, got.Length)
		if err := errors.Join(err, readErr, conn.ReadData(back)); err != nil || !reflect.DeepEqual(got, want) || !bytes.Equal(back, data) {
			t.Errorf("%d bytes came back as %+v, %v", size, got, err)
		}
	}
}

func TestAcksAreChecked(t *testing.T) {
	const ok, bad = hdfspb.Status_SUCCESS, hdfspb.Status_ERROR
	for _, test := range []struct {
		seqno   int64
		replies []hdfspb.Status
		blamed  int
	}{
		{5, []hdfspb.Status{ok, ok}, -1},
		{5, []hdfspb.Status{ok, bad}, 1},
		{-2, []hdfspb.Status{ok, bad}, 1},
		{5, []hdfspb.Status{ok}, 0},
		{5, []hdfspb.Status{ok, ok, bad}, 0},
		{6, []hdfspb.Status{ok, ok}, 0},
	} {
		conn := NewConn(&loop{})
		if err := errors.Join(conn.SendAck(Heartbeat, []hdfspb.Status{ok, ok}), conn.SendAck(test.seqno, test.replies)); err != nil {
			t.Fatal(err)
		}
		if blame := conn.ReadAck(5, 2, false); (blame == nil) != (test.blamed < 0) || blame != nil && blame.Node != test.blamed {
			t.Errorf("%+v: got %+v", test, blame)
		}
	}
}

func TestPoolReusesAConnectionAndReplacesAClosedOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { // answers two requests on each connection, with the connection's number
		for number := '1'; ; number++ {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			conn := NewConn(socket)
			for range 2 {
				_ = conn.Read(&hdfspb.ClientReadStatusProto{})
				_ = conn.Send(&hdfspb.BlockOpResponseProto{Status: hdfspb.Status_SUCCESS.Enum(), Message: new(string(number))})
			}
			_ = conn.Close()
		}
	}()
	var pool Pool
	defer pool.Close()
	got := ""
	for range 4 {
		call, err := pool.Start(t.Context(), listener.Addr().String(), time.Minute, func(conn *Conn) error {
			conn.Queue(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_SUCCESS.Enum()})
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		got += call.Response.GetMessage()
		call.Reuse()
	}
	if got != "1122" {
		t.Errorf("the requests went over connections %s", got)
	}
}

func FuzzRead(f *testing.F) {
	socket := &loop{}
	conn := NewConn(socket)
	_ = errors.Join(conn.QueuePacket(Packet{Sums: checksum.Default.Append(nil, []byte("abc"))}, []byte("abc")), conn.Flush())
	f.Add(bytes.Clone(socket.buffer.Bytes()))
	f.Add([]byte{4, 8, 0, 16, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		open := func() *Conn { return NewConn(&loop{buffer: *bytes.NewBuffer(data)}) }
		p, err := open().ReadPacket(checksum.Default)
		if errors.Is(err, io.EOF) || err == nil && (p.Length < 0 || p.Length > MaxPacket || len(p.Sums) != checksum.Default.SumsLen(p.Length)) {
			t.Errorf("got %+v, %v", p, err)
		}
		if blame := open().ReadAck(0, 2, true); blame != nil && blame.Node > 1 {
			t.Errorf("node %d of 2 is blamed", blame.Node)
		}
	})
}
