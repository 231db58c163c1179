package mesh

import (
	"cmp"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
)

// A user runs no daemon, so each of its commands is a mesh of its own, under the
// one key. It listens nowhere and relays for nobody. A node keeps the connections
// and tunnels of all those commands, and reaches one of them by [Mesh.OpenBeside].
const (
	// MaxCommands is how many meshes of one user may run at once.
	MaxCommands = 16
	// maxUserConns leaves room for commands that were killed, whose connections
	// linger until they time out. It is below the resource manager's limit.
	maxUserConns = 24
)

// crossingTime is how far apart two connections can open when both ends dial at once.
const crossingTime = dialTimeout + strangerTimeout

// Peer is what this node knows of another node.
type Peer struct {
	Certificate pki.Certificate
	Addrs       []string
	// Connection is 0 while there is none, and differs for each new one.
	Connection uint64
	// Relay is the node that carries the connection, or empty if that is direct.
	Relay string
	// Direct says that there is a direct connection, which has not fallen silent.
	Direct bool
	// Problem says, with the remedy, why the node was not admitted though it answered.
	Problem string
	// Warning says, with the remedy, what is wrong with one that is connected.
	Warning string
}

// member is an entry of [Conns], whose lock guards it.
type member struct {
	memberInfo
	conns    []*conn // the admitted ones, oldest first
	problems problems
}

type memberInfo struct {
	cert  pki.Certificate
	id    peer.ID
	addrs []string // replaced, never changed in place
	// bootID is that of the incarnation which was last admitted, and lastSeen when it was last connected.
	bootID   uint64
	lastSeen time.Time
	// relay is the one chosen for it. It is empty from each direct connection on.
	relay string
}

// problems are worded for an operator, and are empty if there is none.
type problems struct {
	refusal  string // why it was not admitted
	clone    string // that a second board has its key
	mismatch string // that it has a protocol in another version
}

// memberState is a copy of a member at one moment. The zero value stands for no member.
type memberState struct {
	memberInfo
	// conn is its best direct connection, if any, which may be silent and so not be the route.
	conn  *conn
	route route
}

func (s memberState) exists() bool { return s.id != "" }

func (m *member) state(tunnels *relay.Table) memberState {
	if m == nil {
		return memberState{}
	}
	return memberState{memberInfo: m.memberInfo, conn: m.bestConn(), route: m.route(tunnels)}
}

func (m *member) peer(tunnels *relay.Table) Peer {
	r := m.route(tunnels)
	p := Peer{Certificate: m.cert, Addrs: m.addrs, Connection: r.id(), Relay: r.via(), Direct: r.direct()}
	if r.exists() {
		p.Warning = cmp.Or(m.problems.clone, m.problems.mismatch)
	} else {
		p.Problem = m.problems.refusal
	}
	return p
}

// bestConn returns the newest open connection of the highest rank, or nil.
func (m *member) bestConn() *conn {
	var best *conn
	for _, c := range m.conns {
		if !c.Closed() && (best == nil || c.rank() >= best.rank()) {
			best = c
		}
	}
	return best
}

// route returns the route for new streams: a healthy one before a silent one, and then a
// connection before a tunnel.
func (m *member) route(tunnels *relay.Table) route {
	direct := route{conn: m.bestConn()}
	if direct.healthy() {
		return direct
	}
	relayed := route{tunnel: tunnels.Best(m.cert.Name(), m.relay)}
	if relayed.healthy() || !direct.exists() {
		return relayed
	}
	return direct
}

// learnAddrs takes the addresses in the hello on a connection.
func (m *member) learnAddrs(c *conn, announced []string) {
	switch {
	case m.cert.User(): // which is never dialled
	case c.outbound():
		// An address that worked is kept until the member says that it has moved.
		m.addrs = cleanAddrs(HostPorts(c.raw.RemoteMultiaddr()), announced)
	case !containsAll(m.addrs, announced):
		m.addrs = cleanAddrs(announced)
	}
}

// addConn makes c the member's newest connection. An incarnation dials only when it has
// none, so its connections from long before are dead, and would swallow streams until they
// timed out. Those of a user's other commands may well be alive.
func (m *member) addConn(c *conn, bootID uint64) {
	m.conns = slices.DeleteFunc(m.conns, func(old *conn) bool {
		dead := old.bootID == bootID && c.opened.Sub(old.opened) > crossingTime
		if dead {
			go old.close(network.ConnSupplanted)
		}
		return dead
	})
	if m.cert.User() && len(m.conns) >= maxUserConns {
		m.evictIdlest()
	}
	m.conns, m.relay = append(m.conns, c), ""
	c.member, c.bootID = m, bootID
}

func (m *member) removeConn(c *conn) {
	m.conns = slices.DeleteFunc(m.conns, func(other *conn) bool { return other == c })
}

// evictIdlest makes room for one more of a user's connections. A command that
// lives dials again, so the cost of a wrong choice is least where no stream is open.
func (m *member) evictIdlest() {
	busy := func(c *conn) int { return min(c.raw.Stat().NumStreams, 1) }
	idlest := slices.MinFunc(m.conns, func(a, b *conn) int {
		return cmp.Or(cmp.Compare(busy(a), busy(b)), cmp.Compare(b.silence(), a.silence()))
	})
	m.removeConn(idlest)
	idlest.member = nil
	go idlest.close(network.ConnSupplanted)
}
