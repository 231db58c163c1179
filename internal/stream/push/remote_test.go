//go:build cgo

package push

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/privacy"
)

// mockSource stands in for a node's hub. It sends only what a test has it send.
type mockSource struct{ openings chan mockOpening }

type mockOpening struct {
	opening
	stream *mesh.Stream
}

func (n *node) impersonate() *mockSource {
	source := &mockSource{make(chan mockOpening, 100)}
	n.Close()
	n.Mesh.Handle(protocol, func(stream *mesh.Stream) {
		if wire.Read(stream, new(exchange.Ticket)) != nil || wire.Write(stream, exchange.Parcel[message]{}) != nil {
			return
		}
		for o := (order{}); wire.Read(stream, &o) == nil; o = (order{}) {
			var opens []opening
			_ = wire.Unpack(o.Opens, &opens) // there may be none
			for _, open := range opens {
				source.openings <- mockOpening{open, stream}
			}
		}
	})
	return source
}

func (o mockOpening) send(t *testing.T, r report, rows vector.Changes) {
	var encoded []byte
	if rows.Rows > 0 {
		encoded = rows.Encode(nil)
	}
	r.Taps, r.Size = []uint64{o.ID}, len(encoded)
	data, compressed, err := encodeReports([]*report{&r}, encoded)
	must(t, err)
	must(t, wire.Write(o.stream, exchange.Parcel[message]{Message: message{Reports: data, Compressed: compressed}}))
}

func TestAHomeChecksWhatItIsSent(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	source := north.impersonate()
	progress := func(node string, next int64) []Progress {
		return []Progress{{Cursor: Cursor{Node: node, Position: ingest.Position{Log: 1, Next: next}}}}
	}
	rows := func(spoil func(*vector.Changes)) vector.Changes {
		c := vector.Changes{Batch: sampleBatch(sums().Types(), 1), At: []int64{0}, Diff: []int64{1}}
		spoil(&c)
		return c
	}
	sound := report{Progress: progress("north", 6), Charged: true}
	for name, bad := range map[string]struct {
		report
		vector.Changes
	}{
		"another's progress": {report: report{Progress: progress("south", 6)}},
		"a step back":        {report: report{Progress: progress("north", 4)}},
		"a negative count":   {report: report{Progress: progress("north", 6), Late: -1}},
		"rows for no credit": {report{Progress: progress("north", 6)}, rows(func(*vector.Changes) {})},
		"many copies":        {sound, rows(func(c *vector.Changes) { c.Diff[0] = 1e9 })},
		"a time at the end":  {sound, rows(func(c *vector.Changes) { c.At[0] = 1 << 62 })},
		"a row of no events": {sound, rows(func(c *vector.Changes) { c.Columns[1].Ints[0] = 0 })},
		"too few columns":    {sound, rows(func(c *vector.Changes) { c.Columns = c.Columns[:2] })},
	} {
		r := request(sums(), "north")
		r.Bearer.Token = name
		f := home.follow(r)
		o := <-source.openings
		o.send(t, report{Progress: progress("north", 5), Whole: true, Charged: true}, rows(func(*vector.Changes) {}))
		o.send(t, bad.report, bad.Changes)
		f.hasProblem("north", "node north sends updates that are malformed")
		o = <-source.openings
		if f.rows() != "11" || o.Cursors[0].Next != 5 {
			t.Errorf("%s: it has taken %q, and goes on from %+v", name, f.rows(), o.Cursors)
		}
		f.Close()
	}
}

func TestASilentSourceIsGivenUpOnlyIfAWindowWaitsForIt(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	watchful := quickly
	watchful.heartbeat.Timeout = 5 * watchful.heartbeat.Interval
	home.restart(watchful)
	source := north.impersonate()
	r := request(filter(), "north")
	r.Bearer.Token = "on a link of its own"
	alert := home.follow(r)
	<-source.openings
	home.follow(request(sums(), "north")).hasProblem("north", "node north is unreachable")
	if u, ok := alert.Take(); ok {
		t.Errorf("the filter is told %+v", u)
	}
}

// meter counts the bytes of a node's packets, with their IP and UDP headers.
type meter struct {
	net.PacketConn
	bytes *atomic.Int64
}

func (m meter) WriteTo(b []byte, to net.Addr) (int, error) {
	m.bytes.Add(int64(len(b)) + 28)
	return m.PacketConn.WriteTo(b, to)
}

func TestASilentFilterCostsNoTrafficAtAnyRate(t *testing.T) {
	t.Parallel()
	var sent atomic.Int64
	var nodes []*node
	cluster := meshtest.NewCluster()
	for _, name := range []string{"home", "north"} {
		m := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, privacy.Member{Name: name}), NoTCP: true,
			ListenPacket: func(network string, addr *net.UDPAddr) (net.PacketConn, error) {
				conn, err := net.ListenUDP(network, addr)
				return meter{conn, &sent}, err
			}})
		nodes = append(nodes, startNode(t, m))
	}
	home, north := nodes[0], nodes[1]
	meshtest.Connect(t, home.Mesh, north.Mesh)
	north.configure()
	f := home.started(request(filter(kIs("never")), "north"))
	published := 0
	// cost is the least that it takes to bring the filter up to date, since the mesh has a little traffic of its own.
	cost := func(batches int) int64 {
		least := int64(1 << 30)
		for range 5 {
			before := sent.Load()
			for range batches {
				must(t, north.writer.Append(t.Context(), ingest.Results{Events: [][]byte{at(0, "a", 1)}}))
			}
			published += batches
			f.reaches("north", published)
			least = min(least, sent.Load()-before)
		}
		return least
	}
	few, many := cost(1), cost(1000)
	perDay := max(few, many) * int64(24*time.Hour/defaultTiming.idle)
	t.Logf("%d bytes after 1 event, %d after 1,000, and so %d a day", few, many, perDay)
	if perDay > 500_000 {
		t.Error("that is too much")
	}
}
