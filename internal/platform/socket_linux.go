package platform

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Sizes and offsets in the kernel's inet_diag_req_v2 and inet_diag_msg.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagStateOffset = 1
	diagUIDOffset   = 64
	diagInodeOffset = 68
)

// tcpOwner asks the kernel who holds the socket that is bound to from and connected to to.
func tcpOwner(from, to netip.AddrPort) (uint32, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, fmt.Errorf("ask the kernel for the socket's owner: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Sendto(fd, diagRequest(from, to), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, fmt.Errorf("ask the kernel for the socket's owner: %w", err)
	}
	buffer := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT) // the kernel has answered within Sendto
	if err != nil {
		return 0, fmt.Errorf("read the socket's owner: %w", err)
	}
	replies, err := syscall.ParseNetlinkMessage(buffer[:n])
	if err != nil || len(replies) == 0 || replies[0].Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(replies[0].Data) < diagReplySize {
		return 0, ErrNotLocal
	}
	// A closed socket reports uid 0, and a miss can return a listener: accept only a live connection.
	reply := replies[0].Data
	if reply[diagStateOffset] != unix.BPF_TCP_ESTABLISHED || binary.NativeEndian.Uint32(reply[diagInodeOffset:]) == 0 {
		return 0, ErrNotLocal
	}
	return binary.NativeEndian.Uint32(reply[diagUIDOffset:]), nil
}

func diagRequest(from, to netip.AddrPort) []byte {
	message := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if from.Addr().Is4() {
		request[0] = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request[8:], from.Port())
	binary.BigEndian.PutUint16(request[10:], to.Port())
	copy(request[12:], from.Addr().AsSlice())
	copy(request[28:], to.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[48:], ^uint64(0)) // no cookie
	return message
}

func unixPeer(fd uintptr) (uint32, error) {
	credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}

func disablePacing(fd uintptr) {
	_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // only a hint
}

// withShortPath gets past the 107-byte limit on socket paths by going through the open directory.
func withShortPath[T any](path string, use func(string) (T, error)) (T, error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return *new(T), err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
