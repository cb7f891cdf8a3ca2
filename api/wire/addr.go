package wire

import "net/netip"

// Addr is an IPv4 address on a virtual LAN, as a number.
type Addr uint32

// Broadcast addresses every other member of the network. So does the subnet's own broadcast address.
const Broadcast Addr = 0xFFFF_FFFF

// AddrFrom converts an IPv4 or IPv4-mapped address. It returns zero for any other.
func AddrFrom(ip netip.Addr) Addr {
	if ip = ip.Unmap(); !ip.Is4() {
		return 0
	}
	octets := ip.As4()
	return Addr(be.Uint32(octets[:]))
}

// IP converts the address for use with the standard library.
func (a Addr) IP() netip.Addr {
	var octets [4]byte
	be.PutUint32(octets[:], uint32(a))
	return netip.AddrFrom4(octets)
}

func (a Addr) String() string { return a.IP().String() }
