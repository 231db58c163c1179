// Package shaper gives a network of hosts its delays, rates and losses, in user
// space. [Links] decides when each packet arrives. A [Router] applies that to
// TUN devices, and a [Switch] to sockets within one process.
//
// Each pair of hosts has a link of its own. In each direction a packet is dropped if the
// link is cut or its queue is full, takes its size divided by the rate, may be lost, and
// arrives in order half the delay later. A cut is silent: no reset and no ICMP. Links
// carry only unicast IPv4, and so no mDNS. BenchmarkDelay and BenchmarkRate measure the accuracy.
package shaper

import (
	"container/heap"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// MaxHosts is the most that one network joins.
	MaxHosts = 64
	// MTU is Ethernet's, so that path MTU discovery ends where it would in the field.
	MTU = 1500
	// queueTime is the longest that a packet waits for its turn on a link.
	queueTime = 100 * time.Millisecond
	// maxInFlight bounds memory at 192 MiB, where links have a delay and no rate.
	maxInFlight = 1 << 17
)

// Waking for a packet costs more than moving it, so one may wait for those close
// behind it, as in a network card. The last of a burst is always on time. A full
// packet is mostly part of a longer message, so it can wait longer at no cost.
const (
	fullPacket = 1200
	fullWait   = 900 * time.Microsecond
	smallWait  = 100 * time.Microsecond
)

// Subnet holds every host. It exists only inside the network.
var Subnet = netip.MustParsePrefix("10.77.0.0/24")

// Assignable reports whether a host may have the address.
func Assignable(ip netip.Addr) bool {
	return Subnet.Contains(ip) && ip != Subnet.Addr() && Subnet.Contains(ip.Next())
}

// Addr returns the first address of a host, counted from 0.
func Addr(host int) netip.Addr {
	ip := Subnet.Addr().As4()
	ip[3] = byte(host + 1)
	return netip.AddrFrom4(ip)
}

// Shape is how a link treats packets in each direction.
type Shape struct {
	Delay time.Duration // round trip
	Rate  float64       // bits a second; 0 is no limit
	Loss  float64       // from 0 to 1
}

// State is one direction of a link. Bytes counts whole IP packets that arrived.
type State struct {
	Shape
	Cut                     bool
	Bytes, Packets, Dropped int64
}

type direction struct {
	State
	from, to int
	random   *rand.Rand
	idleAt   time.Time // when all that is queued will have been sent
	newest   *batch    // nil once it has arrived
}

// batch is packets that arrive together.
type batch struct {
	packets []*packet
	due     time.Time
	latest  time.Time // how far due may be put off
	serial  uint64
	index   int // in the heap
}

type packet struct {
	link *direction
	size int // on the wire
	data []byte
	// A Switch has no headers to keep these in.
	fromPort, toPort uint16
	buffer           [MTU]byte
}

var packets = sync.Pool{New: func() any { return new(packet) }}

// Links holds a link for each pair of hosts, and the packets on them. It reads no
// clock, and is safe for concurrent use.
type Links struct {
	hosts int

	mu         sync.Mutex
	addrs      []netip.Addr // by host
	directions []direction
	batches    byDue
	inFlight   int // packets
	serial     uint64
}

// NewLinks returns perfect links. Each direction draws its losses from a fixed
// seed, so traffic on one link does not change the fate of packets on another.
func NewLinks(hosts int) *Links {
	l := &Links{hosts: hosts, directions: make([]direction, hosts*hosts)}
	for host := range hosts {
		l.addrs = append(l.addrs, Addr(host))
	}
	for i := range l.directions {
		l.directions[i] = direction{from: i / hosts, to: i % hosts, random: rand.New(rand.NewPCG(uint64(i), 0))}
	}
	return l
}

func (l *Links) between(from, to int) *direction { return &l.directions[from*l.hosts+to] }

// Set shapes a link. Packets that are already on it keep their times.
func (l *Links) Set(a, b int, shape Shape) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.between(a, b).Shape, l.between(b, a).Shape = shape, shape
}

// SetCut cuts or heals a link. A cut link drops even the packets already on it.
func (l *Links) SetCut(a, b int, cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.between(a, b).Cut, l.between(b, a).Cut = cut, cut
}

// State describes one direction of a link.
func (l *Links) State(from, to int) State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.between(from, to).State
}

// hostAt returns the host that has an address.
func (l *Links) hostAt(ip netip.Addr) (int, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	host := slices.Index(l.addrs, ip)
	return host, host >= 0
}

// AddrOf returns the address that a host has now.
func (l *Links) AddrOf(host int) netip.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addrs[host]
}

// Move gives a host another address, unless some other holder has it. It is for a
// [Router]: the sockets of a [Switch] keep their first addresses.
func (l *Links) Move(host int, to netip.Addr) (holder int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if holder := slices.Index(l.addrs, to); holder >= 0 {
		return holder, holder == host
	}
	l.addrs[host] = to
	return host, true
}

// send takes the packet, and reports whether the next arrival is now sooner.
func (l *Links) send(now time.Time, from, to int, p *packet) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.between(from, to)
	if d.Cut || d.idleAt.Sub(now) > queueTime || l.inFlight == maxInFlight {
		d.drop(p)
		return false
	}
	d.idleAt = later(d.idleAt, now)
	if d.Rate > 0 {
		d.idleAt = d.idleAt.Add(time.Duration(float64(8*p.size) / d.Rate * float64(time.Second)))
	}
	// As on a radio, a lost packet has still used its time on the link.
	if d.Loss > 0 && d.random.Float64() < d.Loss {
		d.drop(p)
		return false
	}
	p.link = d
	l.inFlight++
	return l.schedule(p, d.idleAt.Add(d.Delay/2))
}

func (l *Links) schedule(p *packet, due time.Time) (first bool) {
	b := p.link.newest
	if b != nil {
		due = later(due, b.due) // a delay that was just shortened must not reorder packets
	}
	latest := due.Add(smallWait)
	if p.size >= fullPacket {
		latest = due.Add(fullWait)
	}
	if b == nil || due.After(b.latest) {
		l.serial++
		p.link.newest = &batch{packets: []*packet{p}, due: due, latest: latest, serial: l.serial}
		heap.Push(&l.batches, p.link.newest)
		return p.link.newest.index == 0
	}
	b.packets, b.due = append(b.packets, p), due
	if latest.Before(b.latest) {
		b.latest = latest
	}
	heap.Fix(&l.batches, b.index)
	return false
}

// arrive appends the packets that are due, which the caller then owns. It also
// returns when the next are due, or the zero time.
func (l *Links) arrive(now time.Time, arrived []*packet) ([]*packet, time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.batches) > 0 {
		if due := l.batches[0].due; due.After(now) {
			return arrived, due
		}
		b := heap.Pop(&l.batches).(*batch)
		d := b.packets[0].link
		l.inFlight -= len(b.packets)
		if d.newest == b {
			d.newest = nil
		}
		for _, p := range b.packets {
			if d.Cut {
				d.drop(p)
				continue
			}
			d.Bytes += int64(p.size)
			d.Packets++
			arrived = append(arrived, p)
		}
	}
	return arrived, time.Time{}
}

func (d *direction) drop(p *packet) {
	d.Dropped++
	packets.Put(p)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// byDue is a heap of batches, in order of arrival and then of sending.
type byDue []*batch

func (h byDue) Len() int { return len(h) }

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDue) Push(b any) {
	b.(*batch).index = len(*h)
	*h = append(*h, b.(*batch))
}

func (h byDue) Less(i, j int) bool {
	order := h[i].due.Compare(h[j].due)
	return order < 0 || order == 0 && h[i].serial < h[j].serial
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return b
}
