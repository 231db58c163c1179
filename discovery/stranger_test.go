package discovery

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/serf/serf"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/protocol"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/multiformats/go-multistream"

	"github.com/edged/edged/internal/cluster/mesh"
)

// The stranger is a stock libp2p host, which shares no code with the gate.
func TestAStrangerCanOnlyRedeemAnInvitation(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	a.mesh.Handle("/test/app/1", func(*mesh.Stream) { t.Error("a stranger reached a handler") })
	target := a.mesh.Host
	ask := func(proto protocol.ID) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		stranger, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/udp/0/quic-v1"),
			libp2p.Transport(quic.NewTransport), libp2p.DisableRelay(), libp2p.DisableMetrics())
		if err != nil {
			t.Fatal(err)
		}
		defer stranger.Close()
		stranger.Peerstore().AddAddrs(target.ID(), target.Addrs(), time.Minute)
		s, err := stranger.Network().NewStream(ctx, target.ID())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := target.NewStream(ctx, stranger.ID(), proto); err == nil {
			t.Errorf("opened %s to a stranger", proto)
		}
		return multistream.SelectProtoOrFail(proto, s)
	}
	if err := ask("/edged/join/1"); err != nil {
		t.Errorf("join: %v", err)
	}
	served := target.Mux().Protocols()
	if len(served) < 7 {
		t.Fatalf("only %v are served", served)
	}
	for _, proto := range append(served, "/ipfs/id/1.0.0", "/ipfs/ping/1.0.0") {
		if err := ask(proto); !errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) {
			t.Errorf("%s: %v", proto, err)
		}
	}
	if nodes := a.Snapshot().Nodes; len(nodes) != 1 {
		t.Errorf("a sees %+v", nodes)
	}
	if a.gossip.NotifyMerge([]*serf.Member{{Name: "stranger"}}) == nil {
		t.Error("Serf would take a name that has no certificate")
	}
}
