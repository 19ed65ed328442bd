package platform

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Direct returns conn with cheaper reads and writes, for small messages. A socket never blocks, so these calls do not
// tell the scheduler, which would otherwise wake its monitor thread whenever an idle process takes a message.
// One goroutine at a time may read, and one write.
func Direct(conn net.Conn) net.Conn {
	socket, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn // its first use reports that
	}
	d := &directConn{Conn: conn, raw: raw, reading: transfer{trap: syscall.SYS_READ}, writing: transfer{trap: syscall.SYS_WRITE}}
	d.read, d.write = d.reading.try, d.writing.try
	d.writeOnce = func(fd uintptr) bool {
		d.writing.try(fd)
		return true
	}
	return d
}

type directConn struct {
	net.Conn
	raw                    syscall.RawConn
	reading, writing       transfer
	read, write, writeOnce func(fd uintptr) bool
}

type transfer struct {
	trap  uintptr
	bytes []byte
	n     uintptr
	errno syscall.Errno
}

func (t *transfer) try(fd uintptr) (done bool) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.n, _, t.errno = syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(&t.bytes[0])), uintptr(len(t.bytes)))
	}
	return t.errno != syscall.EAGAIN
}

func (d *directConn) finish(t *transfer, op string, err error) (int, error) {
	if t.bytes = nil; err != nil {
		return 0, err
	} else if t.errno != 0 {
		return 0, &net.OpError{Op: op, Net: "tcp", Source: d.LocalAddr(), Addr: d.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
	}
	return int(t.n), nil
}

func (d *directConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.reading.bytes = p
	n, err := d.finish(&d.reading, "read", d.raw.Read(d.read))
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (d *directConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		d.writing.bytes = p[written:]
		n, err = d.finish(&d.writing, "write", d.raw.Write(d.write))
	}
	return written, err
}

// TryWrite writes as much of p as a connection from Direct takes without waiting, which may be nothing. A Write of the rest reports any error.
func TryWrite(conn net.Conn, p []byte) int {
	d, isDirect := conn.(*directConn)
	if !isDirect || len(p) == 0 {
		return 0
	}
	d.writing.bytes = p
	err := d.raw.Write(d.writeOnce)
	if d.writing.bytes = nil; err != nil || d.writing.errno != 0 {
		return 0
	}
	return int(d.writing.n)
}

// HasRoom reports whether a small write needs no waiting.
func (d *directConn) HasRoom() bool { return poll(d.raw, unix.POLLOUT) == unix.POLLOUT }

// HungUp reports whether the other end is known to have closed a connection, though some of its bytes may be unread.
func HungUp(conn net.Conn) bool {
	d, isDirect := Direct(conn).(*directConn)
	return isDirect && poll(d.raw, unix.POLLRDHUP) != 0
}

// poll does not wait. It gives no event for a socket that is closed.
func poll(socket syscall.RawConn, events int16) (ready int16) {
	_ = socket.Control(func(fd uintptr) {
		asked, now := unix.PollFd{Fd: int32(fd), Events: events}, unix.Timespec{}
		if _, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&asked)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0); errno == 0 {
			ready = asked.Revents
		}
	})
	return ready
}
