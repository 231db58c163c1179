// Package seam lets the testbed give a node another packet transport. It travels
// in the context of agent.Start, so that it is no part of what agent promises.
package seam

import (
	"context"
	"net"
)

// ListenPacket opens a node's UDP socket, or something in its place.
type ListenPacket func(network string, addr *net.UDPAddr) (net.PacketConn, error)

type packetsKey struct{}

// WithPackets returns a context under which a node uses listen, and no other network.
func WithPackets(ctx context.Context, listen ListenPacket) context.Context {
	return context.WithValue(ctx, packetsKey{}, listen)
}

// Packets returns the transport from [WithPackets], or nil for the machine's own.
func Packets(ctx context.Context) ListenPacket {
	listen, _ := ctx.Value(packetsKey{}).(ListenPacket)
	return listen
}
