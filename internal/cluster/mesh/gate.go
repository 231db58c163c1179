package mesh

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

const (
	// A stranger has this long, and this many streams, to be admitted or to show a join token.
	strangerTimeout    = 15 * time.Second
	maxStrangerStreams = 4
	// maxStrangers is enough for a whole cluster to dial at once. Past it the
	// oldest goes, so that idle strangers cannot keep members out.
	maxStrangers = 64
)

// access is the set of protocols that an inbound stream may choose from.
type access int

const (
	noAccess access = iota
	strangerAccess
	memberAccess
)

// gate takes every inbound stream of a connection, and keeps strangers to their own protocols.
type gate struct {
	hellos    *handshaker
	conns     *Conns
	protocols *protocols
	strangers protocol.Switch // the hello, and on a key holder the join
}

func newGate(hellos *handshaker, conns *Conns, protocols *protocols) *gate {
	return &gate{hellos: hellos, conns: conns, protocols: protocols, strangers: multistream.NewMultistreamMuxer[protocol.ID]()}
}

func (g *gate) handleStrangers(proto string, handler func(*Stream)) {
	g.strangers.AddHandler(protocol.ID(proto), streamHandler(handler))
}

func (g *gate) serve(raw network.Stream) {
	c := g.hellos.track(raw.Conn())
	if c == nil {
		_ = raw.ResetWithError(network.StreamGated)
		return
	}
	if c.outbound() {
		// The peer admits us first, and its streams can overtake its hello.
		<-c.handshaken
	}
	peer, granted := g.conns.authorize(c)
	s := &Stream{raw: raw, route: route{conn: c}, peer: peer}
	switch granted {
	case memberAccess:
		g.protocols.serve(s)
	case strangerAccess:
		g.protocols.dispatch(s, g.strangers)
	default:
		_ = raw.ResetWithError(network.StreamGated)
	}
}

// evictOldestStrangers keeps to maxStrangers. The caller holds Conns.mu.
func evictOldestStrangers(all map[network.Conn]*conn) {
	var strangers []*conn
	for _, c := range all {
		if c.member == nil && !c.outbound() && !c.Closed() {
			strangers = append(strangers, c)
		}
	}
	slices.SortFunc(strangers, func(a, b *conn) int { return b.opened.Compare(a.opened) })
	for _, old := range strangers[min(len(strangers), maxStrangers):] {
		old.evict.Reset(0)
	}
}
