package wire

import (
	"encoding/binary"
	"math"
)

var be = binary.BigEndian

// MaxFrame is the most bytes that a frame's type and body can take together.
const MaxFrame = math.MaxUint16

// AppendFrame appends m as it travels over TCP. It panics if m does not fit in MaxFrame bytes,
// so a caller bounds the strings and payloads that it did not make itself.
//
// The type parameter keeps m out of an interface, and so off the heap.
func AppendFrame[M Message](b []byte, m M) []byte {
	start := len(b)
	b = m.appendTo(append(b, 0, 0))
	size := len(b) - start - 2
	if size > MaxFrame {
		panic("wire: message too large for a frame")
	}
	be.PutUint16(b[start:], uint16(size))
	return b
}

// AppendPacket appends m as it travels over UDP. The id and token are the client's in both directions.
func AppendPacket[M Message](b []byte, clientID, token uint32, m M) []byte {
	return m.appendTo(be.AppendUint32(be.AppendUint32(b, clientID), token))
}

// Append appends m's type and body, with nothing around them.
func Append[M Message](b []byte, m M) []byte { return m.appendTo(b) }

func appendString(b []byte, s string) []byte {
	return append(be.AppendUint16(b, uint16(len(s))), s...)
}

// appendID appends a type and the number with which most bodies start.
func appendID(b []byte, t Type, id uint32) []byte {
	return be.AppendUint32(append(b, byte(t)), id)
}

func appendEndpoints(b []byte, peer Addr, peerPort, localPort uint16) []byte {
	return be.AppendUint16(be.AppendUint16(be.AppendUint32(b, uint32(peer)), peerPort), localPort)
}

func (m Hello) appendTo(b []byte) []byte {
	b = append(b, byte(TypeHello), m.Version)
	b = appendString(b, m.Network)
	b = appendString(b, m.Ticket)
	b = appendString(b, m.Player)
	b = be.AppendUint32(b, uint32(m.Address))
	if m.Extended {
		b = appendPublicPorts(appendString(append(b, extendedFlag, 0, 0, 0, 0, 0, 0), m.Secret), m.PublicPorts)
	}
	return b
}

func appendPublicPorts(b []byte, ports []PublicPort) []byte {
	if len(ports) > 0 {
		b = append(b, byte(len(ports)))
	}
	for _, p := range ports {
		var protocols byte
		if p.UDP {
			protocols |= udpFlag
		}
		if p.TCP {
			protocols |= tcpFlag
		}
		b = append(be.AppendUint16(be.AppendUint16(b, p.Port), p.Public), protocols)
	}
	return b
}

func (m Welcome) appendTo(b []byte) []byte {
	b = appendID(b, TypeWelcome, m.ClientID)
	b = be.AppendUint32(b, m.UDPToken)
	b = be.AppendUint32(b, uint32(m.Address))
	b = be.AppendUint32(b, uint32(m.Netmask))
	b = be.AppendUint16(b, m.UDPPort)
	return be.AppendUint32(b, m.IPXNetwork)
}

func (m Reject) appendTo(b []byte) []byte {
	return appendString(append(b, byte(TypeReject), byte(m.Code)), m.Message)
}

func (m PeerJoined) appendTo(b []byte) []byte {
	b = appendID(b, TypePeerJoined, m.ClientID)
	return appendString(be.AppendUint32(b, uint32(m.Address)), m.Name)
}

func (m Datagram) appendTo(b []byte) []byte {
	b = append(b, byte(TypeDatagram), byte(m.Proto))
	b = appendEndpoints(b, m.Peer, m.PeerPort, m.LocalPort)
	return append(append(b, m.IPXType), m.Payload...)
}

func (m StreamOpen) appendTo(b []byte) []byte {
	return appendEndpoints(appendID(b, TypeStreamOpen, m.StreamID), m.Peer, m.PeerPort, m.LocalPort)
}

func (m StreamReject) appendTo(b []byte) []byte {
	return append(appendID(b, TypeStreamReject, m.StreamID), byte(m.Reason))
}

func (m StreamData) appendTo(b []byte) []byte {
	return append(appendID(b, TypeStreamData, m.StreamID), m.Data...)
}

func (m PeerLeft) appendTo(b []byte) []byte     { return appendID(b, TypePeerLeft, m.ClientID) }
func (m Ping) appendTo(b []byte) []byte         { return appendID(b, TypePing, m.Nonce) }
func (m Pong) appendTo(b []byte) []byte         { return appendID(b, TypePong, m.Nonce) }
func (m StreamAccept) appendTo(b []byte) []byte { return appendID(b, TypeStreamAccept, m.StreamID) }
func (m StreamClose) appendTo(b []byte) []byte  { return appendID(b, TypeStreamClose, m.StreamID) }
func (Leave) appendTo(b []byte) []byte          { return append(b, byte(TypeLeave)) }
func (UDPHello) appendTo(b []byte) []byte       { return append(b, byte(TypeUDPHello)) }
func (UDPHelloAck) appendTo(b []byte) []byte    { return append(b, byte(TypeUDPHelloAck)) }
func (m Unknown) appendTo(b []byte) []byte      { return append(append(b, byte(m.Type)), m.Body...) }

func (m Extensions) appendTo(b []byte) []byte {
	b = appendString(appendString(appendID(b, TypeExtensions, m.MaxStreams), m.Secret), m.UDPKey)
	return appendPublicPorts(b, m.PublicPorts)
}

func (m Roster) appendTo(b []byte) []byte {
	b = append(b, byte(TypeRoster))
	for _, id := range m.ClientIDs {
		b = be.AppendUint32(b, id)
	}
	return b
}

func (s Segment) appendTo(b []byte) []byte {
	var flags byte
	if s.Ask {
		flags |= askFlag
	}
	if s.Gap {
		flags |= gapFlag
	}
	if s.Blocked {
		flags |= blockedFlag
	}
	b = appendEndpoints(appendID(b, TypeSegment, s.PeerID), s.Peer, s.PeerPort, s.LocalPort)
	b = append(be.AppendUint32(b, s.StreamID), byte(s.State), byte(s.Seen), byte(s.Reason), flags)
	for _, n := range [...]uint64{s.Length, s.Ack, s.Limit, s.Offset} {
		b = be.AppendUint64(b, n)
	}
	return append(b, s.Data...)
}

func (m Fragment) appendTo(b []byte) []byte {
	return append(append(appendID(b, TypeFragment, m.ID), m.Index, m.Count), m.Piece...)
}

func (m Sealed) appendTo(b []byte) []byte {
	return append(be.AppendUint64(be.AppendUint64(append(b, byte(TypeSealed)), m.Path), m.Counter), m.Box...)
}

func (m PathOffer) appendTo(b []byte) []byte {
	return be.AppendUint64(append(b, byte(TypePathOffer)), m.Replaces)
}

func (Heartbeat) appendTo(b []byte) []byte  { return append(b, byte(TypeHeartbeat)) }
func (Move) appendTo(b []byte) []byte       { return append(b, byte(TypeMove)) }
func (UDPDecline) appendTo(b []byte) []byte { return append(b, byte(TypeUDPDecline)) }
