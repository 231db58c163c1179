package mesh_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
	"github.com/edged/edged/privacy"
)

// replaceRelay has m agree to every request for a tunnel, and then do as it likes.
func replaceRelay(m *mesh.Mesh, then func(in *mesh.Stream, to string)) {
	m.Unhandle(relay.ForwardProtocol)
	m.Handle(relay.ForwardProtocol, func(in *mesh.Stream) {
		var request struct{ To string }
		if wire.Read(in, &request) == nil {
			_, _ = in.Write([]byte{0})
			then(in, request.To)
		}
	})
}

// meddle has m relay, passing what the caller sends through edit. A nil from edit
// ends the far leg as if all had been sent.
func meddle(t *testing.T, m *mesh.Mesh, edit func([]byte) []byte) {
	replaceRelay(m, func(in *mesh.Stream, to string) {
		out, err := m.Open(t.Context(), to, relay.TunnelProtocol)
		if err != nil {
			return
		}
		go func() {
			defer out.CloseWrite() //nolint:errcheck // The far end shows what came of it.
			for buffer := make([]byte, 4096); ; {
				n, err := in.Read(buffer)
				edited := edit(buffer[:n])
				if err != nil || edited == nil {
					return
				}
				_, _ = out.Write(edited)
			}
		}()
		_, _ = io.Copy(in, out)
	})
}

func TestTheRelaySeesNoContent(t *testing.T) {
	l := newLine(t)
	var mu sync.Mutex
	var seen []byte
	meddle(t, l.nodes["relay"], func(p []byte) []byte {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, p...)
		return p
	})
	// bob is behind NAT, so alice's plain stream takes the relay, which is of level 0.
	nowhere, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err == nil {
		defer nowhere.Close()
		_, err = l.nodes["alice"].Trust.Learn(l.nodes["bob"].Certificate().Bytes(), nowhere.LocalAddr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
	l.nodes["alice"].Router.SetRanker(anyRelay)
	s := open(t, l.nodes["alice"], "bob", echoProtocol)
	if err := wire.Write(s, strings.Repeat("secret", 1000)); err != nil {
		t.Fatal(err)
	}
	if err := wire.Read(s, new(string)); err != nil {
		t.Fatal(err)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(seen) < 6000 || bytes.Contains(seen, []byte("secret")) || bytes.Contains(seen, []byte(echoProtocol)) {
		t.Errorf("the relay saw %q", seen)
	}
}

func TestARelayThatTampersIsCaught(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{
		"flips a bit": func(p []byte) []byte {
			p[len(p)-1] ^= 1
			return p
		},
		"repeats":    func(p []byte) []byte { return bytes.Repeat(p, 2) },
		"ends early": func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLine(t)
			var armed atomic.Bool
			meddle(t, l.nodes["relay"], func(p []byte) []byte {
				if armed.Load() && len(p) > 0 {
					return edit(p)
				}
				return p
			})
			ended := make(chan error, 1)
			l.nodes["bob"].Handle("/test/sink/1", func(s *mesh.Stream) {
				_, _ = s.Write([]byte{1})
				_, err := io.ReadAll(s)
				ended <- err
			})
			s := openVia(t, l.nodes["alice"], "bob", "/test/sink/1")
			if _, err := s.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			armed.Store(true)
			_, _ = s.Write(make([]byte, 64<<10))
			_ = s.CloseWrite()
			wantBroken(t, <-ended)
		})
	}
}

func TestARelayCannotAnswerInTheTargetsPlace(t *testing.T) {
	l := newLine(t)
	replaceRelay(l.nodes["relay"], func(in *mesh.Stream, _ string) { l.nodes["relay"].AnswerTunnel(in) })
	_, err := l.nodes["alice"].OpenVia(t.Context(), "bob", "relay", echoProtocol)
	wantFault(t, err, fault.Unreachable, "another node answers in its place")
}

func TestAStrangerGetsNoTunnel(t *testing.T) {
	l := newLine(t)
	r, b := l.nodes["relay"], l.nodes["bob"]
	outsider := meshtest.NewCluster().Identity(t, privacy.Member{Name: "mallory"})
	for name, id := range map[string]pki.Identity{
		"another cluster's certificate": outsider,
		"another member's certificate":  {Key: outsider.Key, Certificate: l.nodes["alice"].Certificate()},
	} {
		t.Run(name, func(t *testing.T) {
			stranger := meshtest.Start(t, mesh.Config{Identity: id})
			for _, proto := range []string{relay.ForwardProtocol, relay.TunnelProtocol} {
				if err := stranger.Knock(t.Context(), r, proto); err == nil {
					t.Errorf("%s was served", proto)
				}
			}
			// Not even if a member brings it.
			if err := stranger.GreetOver(open(t, r, "bob", relay.TunnelProtocol), b); err == nil || b.Tunnels() != 0 {
				t.Errorf("got %v, and %d tunnels", err, b.Tunnels())
			}
		})
	}
}

func TestTunnelsAreLimited(t *testing.T) {
	l := newLine(t)
	a := l.nodes["alice"]
	for range relay.MaxTunnels {
		if err := a.DialTunnel("bob", "relay"); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.DialTunnel("bob", "relay"); err == nil || l.nodes["bob"].Tunnels() != relay.MaxTunnels {
		t.Errorf("past the limit: %v", err)
	}
	_, err := a.OpenVia(t.Context(), "relay", "bob", echoProtocol)
	wantFault(t, err, fault.Unreachable, "limit of 128 tunnels")
	mustEcho(t, openVia(t, a, "bob", echoProtocol), "alice")
}
