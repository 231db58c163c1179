package faultrun

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/shaper"
)

type kind string

const (
	kill     kind = "kill"
	blackout kind = "blackout"
	freeze   kind = "freeze"
	cut      kind = "cut"
	split    kind = "split"
	loss     kind = "loss"
	move     kind = "move"
	fill     kind = "fill"
)

// deck is dealt out and shuffled again, so that even a short run meets every kind.
var deck = []kind{kill, kill, kill, kill, blackout, freeze, freeze, freeze, cut, cut, cut, split, split, loss, loss, move, move, fill, fill, fill}

const (
	meanGap = 2 * time.Second
	// A long fault outlasts every timeout of the transport. A run of one deck has none.
	long, longOneIn = 45 * time.Second, 25
	// holdsInDeck faults of each deck are held.
	holdsInDeck = 2
)

// A fault strikes its nodes, or the links between them and the others.
type fault struct {
	kind          kind
	nodes, others []string
	loss          float64
	address       netip.Addr
	// A fault that is held is not healed until the work in flight has ended. So
	// whatever would wait for the heal hangs.
	held bool
	// An early fault strikes while daemons are still starting. Others wait for them, and
	// for some queries, or on a slow machine nothing would ever work.
	early bool
}

func (f fault) String() string {
	text := fmt.Sprint(f.kind, " ", strings.Join(f.nodes, ","))
	if f.others != nil {
		text += " | " + strings.Join(f.others, ",")
	}
	switch f.kind {
	case loss:
		text += fmt.Sprintf(" %.0f%%", 100*f.loss)
	case move:
		text += " to " + f.address.String()
	}
	return text
}

func (f fault) links() (pairs [][2]string) {
	for _, a := range f.nodes {
		for _, b := range f.others {
			pairs = append(pairs, [2]string{min(a, b), max(a, b)})
		}
	}
	return pairs
}

// A step strikes with a fault, or heals it. The nodes of a blackout heal one by one.
type step struct {
	at    time.Duration
	heals bool
	fault
}

type planner struct {
	random *rand.Rand
	now    time.Duration
	steps  []step
	// awake and unfilled say when each node's last kill or freeze, and its last fill, ends.
	awake, unfilled map[string]time.Duration
	addresses       map[string]netip.Addr
	vacated         []netip.Addr
}

// schedule returns the steps of so many faults, in order. They depend on the seed
// alone, and a longer run starts with the faults of a shorter one.
func schedule(seed uint64, faults int) []step {
	p := planner{
		random: rand.New(rand.NewPCG(seed, 0)),
		awake:  map[string]time.Duration{}, unfilled: map[string]time.Duration{}, addresses: map[string]netip.Addr{},
	}
	for i, node := range nodes {
		p.addresses[node] = shaper.Addr(i)
	}
	var dealt []kind
	for i := range faults {
		if i%len(deck) == 0 {
			dealt = shuffled(p.random, deck)
		}
		p.now += p.upTo(2 * meanGap)
		length := 200*time.Millisecond + p.upTo(p.upTo(16*time.Second))
		if p.random.IntN(longOneIn) == 0 && i >= len(deck) {
			length = long
		}
		p.add(fault{kind: dealt[i%len(deck)], held: (i+1)%(len(deck)/holdsInDeck) == 0, early: p.random.IntN(4) == 0}, length)
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return p.steps
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func (p *planner) upTo(most time.Duration) time.Duration {
	return time.Duration(p.random.Int64N(most.Milliseconds()+1)) * time.Millisecond
}

func (p *planner) add(f fault, length time.Duration) {
	order := shuffled(p.random, nodes)
	switch f.kind {
	case kill, freeze:
		f.nodes = p.take(order, p.awake, length)
	case fill:
		f.nodes = p.take(order, p.unfilled, length)
	case cut:
		f.nodes, f.others = order[:1], order[1:2]
	case split:
		side := 1 + p.random.IntN(2)
		f.nodes, f.others = order[:side], order[side:]
	case loss:
		f.nodes, f.others, f.loss = order[:1], order[1:], 0.05+0.45*p.random.Float64()
	case move:
		// Links carry no mDNS, so one node stays where all can find it.
		f.nodes = slices.DeleteFunc(order, func(node string) bool { return node == hub })[:1]
		f.address = p.readdress(f.nodes[0])
	case blackout:
		p.blackOut(order, f.held)
		return
	}
	p.steps = append(p.steps, step{p.now, false, f}, step{p.now + length, true, f})
}

// take returns the first node that is free, and waits for one if it must.
func (p *planner) take(order []string, free map[string]time.Duration, length time.Duration) []string {
	node := slices.MinFunc(order, func(a, b string) int { return cmp.Compare(max(free[a], p.now), max(free[b], p.now)) })
	p.now = max(p.now, free[node])
	free[node] = p.now + length
	return []string{node}
}

// blackOut kills whatever runs, and starts all the nodes again in the given order.
func (p *planner) blackOut(order []string, held bool) {
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool {
		return s.at > p.now && (s.kind == kill || s.kind == freeze || s.kind == blackout)
	})
	p.steps = append(p.steps, step{p.now, false, fault{kind: blackout, nodes: order}})
	at := p.now
	for i, node := range order {
		at += p.upTo(time.Second)
		p.awake[node] = at
		p.steps = append(p.steps, step{at, true, fault{kind: blackout, nodes: []string{node}, held: held && i == len(order)-1}})
	}
}

// readdress gives a node a free address: often one that another has left.
func (p *planner) readdress(node string) netip.Addr {
	to := shaper.Addr(len(nodes) + len(p.vacated))
	if len(p.vacated) > 0 && (p.random.IntN(2) == 0 || !shaper.Assignable(to)) {
		p.vacated = shuffled(p.random, p.vacated)
		to, p.vacated = p.vacated[0], p.vacated[1:]
	}
	p.vacated, p.addresses[node] = append(p.vacated, p.addresses[node]), to
	return to
}

func TestAScheduleDependsOnItsSeedAlone(t *testing.T) {
	if !reflect.DeepEqual(schedule(7, 200), schedule(7, 200)) || reflect.DeepEqual(schedule(7, 200), schedule(8, 200)) {
		t.Error("one seed gave two schedules, or two gave one")
	}
}

func TestFaultsOverlapAndAllHeal(t *testing.T) {
	for seed := range uint64(50) {
		asleep, cuts := map[string]bool{}, 0
		struck, overlapping := 0, 0
		for _, s := range schedule(seed, 200) {
			if !s.heals {
				struck++
				if len(asleep)+cuts > 0 {
					overlapping++
				}
			}
			switch {
			case s.others != nil && s.heals:
				cuts--
			case s.others != nil:
				cuts++
			case s.kind == move || s.kind == fill:
			case s.heals:
				delete(asleep, s.nodes[0])
			case s.kind != blackout && asleep[s.nodes[0]]:
				t.Fatalf("seed %d: %v strikes a node that does not run", seed, s.fault)
			default:
				for _, node := range s.nodes {
					asleep[node] = true
				}
			}
		}
		if struck != 200 || overlapping < 100 || len(asleep)+cuts > 0 {
			t.Errorf("seed %d: %d faults, %d beside another; %v and %d cuts are left", seed, struck, overlapping, asleep, cuts)
		}
	}
}
