package discovery

import (
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// town is three nodes and a user's laptop, on a virtual clock. The laptop is 80, 10
// and 40 ms from n0, n1 and n2.
type town struct {
	shaped
	cluster *meshtest.Cluster
	network *shaper.Switch
	user    pki.Identity
	folder  state.Folder
	port    uint16
}

const laptop = 3

func inTown(t *testing.T, test func(*testing.T, *town)) {
	synctest.Test(t, func(t *testing.T) {
		c := &town{shaped: shaped{t: t, links: shaper.NewLinks(laptop + 1)}, cluster: meshtest.NewCluster(), folder: state.Folder(t.TempDir()), port: 9000}
		c.network, c.user = shaper.NewSwitch(c.links), c.cluster.User(t, privacy.Member{Name: "ana"})
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			c.network.Close()
		})
		for i, rtt := range []time.Duration{80 * ms, 10 * ms, 40 * ms} {
			c.set(shapedLink{i, laptop, Link{rtt, 10 * mbit}})
			c.set(shapedLink{i, (i + 1) % laptop, Link{2 * ms, 10 * mbit}})
		}
		for i := range laptop {
			c.nodes = append(c.nodes, startOn(t, c.meshAt(i, 7420, mesh.Config{Identity: c.cluster.Identity(t, privacy.Member{Name: site(i)})})))
			for _, earlier := range c.nodes[:i] {
				meshtest.Connect(t, c.nodes[i].mesh, earlier.mesh)
			}
		}
		first := c.nodes[0].mesh
		if err := c.folder.PeersFile().Save([]state.Peer{{Certificate: first.Certificate().Bytes(), Addrs: first.Addrs()}}); err != nil {
			t.Fatal(err)
		}
		test(t, c)
	})
}

func (c *town) meshAt(host int, port uint16, cfg mesh.Config) *mesh.Mesh {
	cfg.Listen, cfg.NoTCP = netip.AddrPortFrom(shaper.Addr(host), port).String(), true
	cfg.ListenPacket = func(string, *net.UDPAddr) (net.PacketConn, error) { return c.network.Listen(host, port) }
	return meshtest.Start(c.t, cfg)
}

func (c *town) settle() {
	for _, d := range c.nodes {
		if err := d.Settle(c.t.Context()); err != nil {
			c.t.Fatal(err)
		}
	}
}

// command runs one of the user's commands.
func (c *town) command(run func(*Client), peers ...string) {
	c.port++
	m := c.meshAt(laptop, c.port, mesh.Config{Identity: c.user, Folder: c.folder})
	defer m.Close()
	v, err := StartClient(Config{Mesh: m, Dir: string(c.folder), Peers: peers})
	if err != nil {
		c.t.Fatal(err)
	}
	defer v.Close()
	run(v)
}

func anyNode(Node) bool { return true }

// meets expects the wait to end with just these nodes alive, within the limit.
func (c *town) meets(want string, limit time.Duration, wait func() Snapshot) {
	c.t.Helper()
	start := time.Now()
	var alive []string
	for _, n := range wait().Nodes {
		if n.Alive {
			alive = append(alive, n.Member.Name)
		}
	}
	if got := strings.Join(alive, " "); got != want || time.Since(start) > limit {
		c.t.Errorf("met %q after %v, want %q within %v", got, time.Since(start), want, limit)
	}
}

func (c *town) entersAt(want string, limit time.Duration, peers ...string) {
	c.t.Helper()
	c.command(func(v *Client) {
		c.t.Helper()
		c.meets(want, limit, func() Snapshot { return v.AwaitAny(c.t.Context(), anyNode) })
	}, peers...)
}

func TestAClientEntersAtTheNearestNodeThatAnswers(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.settle()
		c.entersAt("n0", time.Second) // the only one that it knows
		c.entersAt("n1", 60*ms)
		c.nodes[0].mesh.Close()
		c.nodes[1].mesh.Close()
		c.entersAt("n2", 240*ms)
		c.command(func(v *Client) {
			c.meets("n2", time.Second, func() Snapshot { return v.AwaitAll(t.Context()) })
		})
		c.nodes[2].mesh.Close()
		c.entersAt("", reachTimeout)
	})
}

func TestAClientNeedsOnlyOneConfiguredAddress(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.settle()
		if err := os.WriteFile(c.folder.Path("peers"), []byte("torn"), 0o600); err != nil {
			t.Fatal(err)
		}
		c.entersAt("", reachTimeout)
		c.entersAt("n2", time.Second, c.nodes[2].mesh.Addrs()...)
		c.entersAt("n1", 60*ms)
	})
}

func TestAClientWaitsForANodeThatIsStarting(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.command(func(v *Client) {
			if n, _ := v.AwaitAny(t.Context(), anyNode).Node("n0"); n.Alive || n.Problem != errStarting.Error() {
				t.Errorf("it sees %+v", n)
			}
		})
		time.AfterFunc(time.Second, c.settle)
		c.entersAt("n0", reachTimeout)
	})
}

func TestAClientReachesANodeThroughTheNearestRelay(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.settle()
		c.entersAt("n0", time.Second)
		c.links.SetCut(2, laptop, true)
		// Two commands at once, each of which the node must be able to call back.
		back := make(chan error, 2)
		c.nodes[2].mesh.Handle("/test/call/1", func(s *mesh.Stream) {
			beside, err := c.nodes[2].mesh.OpenBeside(t.Context(), s, "/test/back/1")
			if err == nil {
				_, err = io.Copy(s, beside)
			}
			back <- err
		})
		c.command(func(first *Client) {
			c.meets("n0 n1 n2", time.Second, func() Snapshot { return first.AwaitAll(t.Context()) })
			c.command(func(second *Client) {
				snap := second.AwaitAll(t.Context())
				if n, _ := snap.Node("n2"); n.Relay != "n1" || (snap.Link("ana", "n2").RTT-12*ms).Abs() > 2*ms {
					t.Errorf("it sees %+v, %v away", n, snap.Link("ana", "n2").RTT)
				}
				for want, v := range map[string]*Client{"first": first, "second": second} {
					v.mesh.Handle("/test/back/1", func(s *mesh.Stream) { _, _ = io.WriteString(s, want) })
					s, err := v.mesh.Open(t.Context(), "n2", "/test/call/1")
					if err != nil {
						t.Fatal(err)
					}
					if got, err := io.ReadAll(s); string(got) != want || err != nil || <-back != nil {
						t.Errorf("the %s command was answered by %q, %v", want, got, err)
					}
				}
			})
		})
	})
}

func TestAClientTellsANodeOutOfReachFromOneThatIsDown(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.settle()
		c.links.Set(2, laptop, shaper.Shape{Loss: 1})
		for _, d := range c.nodes {
			d.mesh.Unhandle("/edged/relay/1")
		}
		c.command(func(v *Client) {
			if n, _ := v.AwaitAll(t.Context()).Node("n2"); n.Alive || !strings.Contains(n.Problem, "does not answer this machine at "+c.nodes[2].mesh.Addrs()[0]) {
				t.Errorf("it sees %+v", n)
			}
		})
	})
}

func TestALongLivedClientFollowsTheRosterAndStaysOutOfGossip(t *testing.T) {
	inTown(t, func(t *testing.T, c *town) {
		c.settle()
		c.command(func(v *Client) {
			c.meets("n0 n1 n2", time.Second, func() Snapshot { return v.AwaitAll(t.Context()) })
			c.cluster.Revoke(t, "n2", c.nodes[0].mesh)
			c.cluster.Set(t, privacy.Member{Name: "ana", Level: 2}, c.nodes[0].mesh)
			c.within(5*time.Second, "it hears", func() bool { return v.mesh.Roster().Revoked("n2") && v.mesh.Self().Level == 2 })
			c.meets("n0 n1", 0, v.Snapshot)
			for _, d := range c.nodes[:2] {
				_, gossips := d.gossip.members()["ana"]
				if gossips || slices.ContainsFunc(d.Snapshot().Nodes, func(n Node) bool { return n.Member.Name == "ana" }) {
					t.Errorf("%s takes the user for a node", d.self)
				}
			}
			c.cluster.Revoke(t, "ana", c.nodes[0].mesh)
			v.AskAgain(t.Context())
			if v.mesh.Ousted() == nil {
				t.Error("it has not heard why it was cut off")
			}
		})
	})
}
