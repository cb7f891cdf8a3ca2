package udp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file is the kernel's forms of a message and its addresses. x/sys and x/net have them too, but allocate for each packet.

// message is struct mmsghdr.
type message struct {
	unix.Msghdr
	size uint32
}

// envelope is what a message points to, besides its bytes.
type envelope struct {
	name    sockaddr
	control [8]uint64 // room for a packet's local address and a segment size, suitably aligned
}

func (e *envelope) controlBytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&e.control)), unsafe.Sizeof(e.control))
}

// header points to the whole name, and to that many bytes of control messages.
func (e *envelope) header(vectors []unix.Iovec, controlSize int) message {
	m := message{Msghdr: unix.Msghdr{
		Name: (*byte)(unsafe.Pointer(&e.name)), Namelen: uint32(unsafe.Sizeof(e.name)), Iov: &vectors[0], Control: &e.controlBytes()[0],
	}}
	m.SetIovlen(len(vectors))
	m.SetControllen(controlSize)
	return m
}

func vectorOf(b []byte) unix.Iovec {
	v := unix.Iovec{Base: &b[0]}
	v.SetLen(len(b))
	return v
}

// sockaddr holds an address of either family. Both begin with the family and the port.
type sockaddr unix.RawSockaddrInet6

func (a *sockaddr) as4() *unix.RawSockaddrInet4 { return (*unix.RawSockaddrInet4)(unsafe.Pointer(a)) }

func (a *sockaddr) port() []byte { return (*[2]byte)(unsafe.Pointer(&a.Port))[:] }

func (a *sockaddr) get() netip.AddrPort {
	port := binary.BigEndian.Uint16(a.port())
	if a.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(a.as4().Addr), port)
	}
	ip := netip.AddrFrom16(a.Addr)
	if a.Scope_id != 0 {
		ip = ip.WithZone(strconv.Itoa(int(a.Scope_id)))
	}
	return netip.AddrPortFrom(ip, port)
}

func (a *sockaddr) set(address netip.AddrPort) {
	if ip := address.Addr(); ip.Is4() {
		*a.as4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	} else {
		*a = sockaddr{Family: unix.AF_INET6, Addr: ip.As16(), Scope_id: scope(ip.Zone())}
	}
	binary.BigEndian.PutUint16(a.port(), address.Port())
}

// scope is the number of a link-local address's interface. Only --bind gives one by name.
func scope(zone string) uint32 {
	if zone == "" {
		return 0
	}
	index, err := strconv.Atoi(zone)
	if err != nil {
		if named, err := net.InterfaceByName(zone); err == nil {
			index = named.Index
		}
	}
	return uint32(index)
}

// localAddress returns where a packet was sent, if its control messages say.
func localAddress(control []byte) netip.Addr {
	if len(control) == 0 {
		return netip.Addr{}
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(control)
	switch {
	case err != nil:
	case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
		return netip.AddrFrom4((*unix.Inet4Pktinfo)(unsafe.Pointer(&data[0])).Spec_dst)
	case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
		return netip.AddrFrom16((*unix.Inet6Pktinfo)(unsafe.Pointer(&data[0])).Addr)
	}
	return netip.Addr{}
}

// appendLocalAddress has a packet come from that address, if it is one.
func appendLocalAddress(control []byte, local netip.Addr) []byte {
	switch {
	case local.Is4():
		return appendControl(control, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.Inet4Pktinfo{Spec_dst: local.As4()})
	case local.Is6():
		return appendControl(control, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.Inet6Pktinfo{Addr: local.As16()})
	}
	return control
}

func appendControl[T any](control []byte, level, kind int32, data T) []byte {
	start, size := len(control), int(unsafe.Sizeof(data))
	control = control[:start+unix.CmsgSpace(size)]
	header := (*unix.Cmsghdr)(unsafe.Pointer(&control[start]))
	header.Level, header.Type = level, kind
	header.SetLen(unix.CmsgLen(size))
	*(*T)(unsafe.Pointer(&control[start+unix.CmsgLen(0)])) = data
	return control
}
