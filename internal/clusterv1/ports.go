// Package clusterv1 is the contract between Lanyard's own processes. It is defined in proto/.
package clusterv1

import "github.com/lanyard-relay/lanyard/api/wire"

// PublicPortsFrom converts from the wire protocol's form.
func PublicPortsFrom(ports []wire.PublicPort) (converted []*PublicPort) {
	for _, p := range ports {
		converted = append(converted, &PublicPort{Port: uint32(p.Port), Public: uint32(p.Public), Udp: p.UDP, Tcp: p.TCP})
	}
	return converted
}

// WirePorts is the inverse of PublicPortsFrom.
func WirePorts(ports ...*PublicPort) (converted []wire.PublicPort) {
	for _, p := range ports {
		converted = append(converted, wire.PublicPort{Port: uint16(p.GetPort()), Public: uint16(p.GetPublic()), UDP: p.GetUdp(), TCP: p.GetTcp()})
	}
	return converted
}
