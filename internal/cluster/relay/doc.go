// Package relay carries the streams between two members through a third. It serves a
// pair that has no direct route, and one for which a detour is quicker.
//
//	alice ──── leg ──── relay ──── leg ──── bob
//	  └────────── tunnel: TLS, yamux ────────┘
//
// A [Leg] is an ordinary stream between two connected members. At the relay, a
// [Forwarder] joins two legs and copies bytes that it cannot read. The ends run a
// [Tunnel] over them, with TLS and a hello of its own. So any node may relay, whatever
// its level: it learns who talks, when and how much, and can delay or drop the
// traffic, or draw more by claiming good links, but a stream that it alters or cuts
// short fails. A path has one relay, since tunnels do not nest.
//
// A [Table] holds the tunnels that end at a node, so that a stream costs no round trip.
// A [Dialer] makes them, which takes up to three. A [Search] and a [Selector] choose
// the relay. The package knows the mesh only as a [Host] and its legs.
//
// # Why not libp2p's circuit relay
//
// libp2p's circuits (p2p/protocol/circuitv2) are for reaching a peer that cannot be
// dialled. Their limits of two minutes and 128 KiB can be lifted, but not these:
//
//   - A circuit is a connection of the swarm, which dials no peer that it is connected
//     to, and prefers a direct connection to a relayed one. A detour needs a tunnel
//     through a chosen relay beside a working connection. Failing over needs one beside
//     a connection that is silent but still open, and changing relays needs two at once.
//   - The far end must hold a reservation at the relay, so each node would keep renewing
//     one at every other. Its expiry is a time of day on the relay's clock, an hour ahead
//     by default, which the client checks against its own. A board's clock may be years off.
//   - A circuit sends as fast as its first hop allows. If the second is slower, a queue
//     grows at the relay, and every stream's heartbeats wait in it. A tunnel keeps a
//     send window from end to end.
package relay
