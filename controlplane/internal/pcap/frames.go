package pcap

import (
	"encoding/binary"
	"net"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	etherTypeIPX  = 0x8137
	ipxHeaderSize = 30
)

// LAN is what all networks have in common.
type LAN struct {
	Broadcast  wire.Addr
	IPXNetwork uint32
}

// frame is the layers of one, outermost first.
type frame []gopacket.SerializableLayer

// mac is the same as a member's IPX node.
func mac(member wire.Addr) net.HardwareAddr {
	return binary.BigEndian.AppendUint32([]byte{2, 0}, uint32(member))
}

func (lan LAN) datagramFrame(from wire.Addr, d wire.Datagram) frame {
	to := mac(d.Peer)
	if d.Peer == wire.Broadcast || d.Peer == lan.Broadcast {
		to = layers.EthernetBroadcast
	}
	if d.Proto != wire.ProtoIPX {
		udp := &layers.UDP{SrcPort: layers.UDPPort(d.LocalPort), DstPort: layers.UDPPort(d.PeerPort)}
		return ipFrame(from, d.Peer, to, layers.IPProtocolUDP, udp, d.Payload)
	}
	header := binary.BigEndian.AppendUint16([]byte{0xFF, 0xFF}, uint16(ipxHeaderSize+len(d.Payload))) // after "no checksum"
	header = append(header, 0, d.IPXType)
	header = lan.appendIPXAddress(header, to, d.PeerPort)
	header = lan.appendIPXAddress(header, mac(from), d.LocalPort)
	return frame{&layers.Ethernet{SrcMAC: mac(from), DstMAC: to, EthernetType: etherTypeIPX}, gopacket.Payload(header), gopacket.Payload(d.Payload)}
}

func (lan LAN) appendIPXAddress(b []byte, node net.HardwareAddr, socket uint16) []byte {
	return binary.BigEndian.AppendUint16(append(binary.BigEndian.AppendUint32(b, lan.IPXNetwork), node...), socket)
}

type transport interface {
	gopacket.SerializableLayer
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}

func ipFrame(from, to wire.Addr, toMAC net.HardwareAddr, protocol layers.IPProtocol, header transport, payload []byte) frame {
	ip := &layers.IPv4{Version: 4, TTL: 64, Flags: layers.IPv4DontFragment, Protocol: protocol, SrcIP: from.IP().AsSlice(), DstIP: to.IP().AsSlice()}
	_ = header.SetNetworkLayerForChecksum(ip) // which fails only for another kind of layer
	return frame{&layers.Ethernet{SrcMAC: mac(from), DstMAC: toMAC, EthernetType: layers.EthernetTypeIPv4}, ip, header, gopacket.Payload(payload)}
}
