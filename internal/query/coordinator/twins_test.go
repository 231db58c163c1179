//go:build cgo

package coordinator_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// tap keeps what a node is sent for queries, with each piece as its sorted rows.
type tap struct {
	mu    sync.Mutex
	heard map[string]string
	// off spares the cost of listening, and orders adds the fragments to what is heard.
	off, orders atomic.Bool
}

// listen taps a node. The checks of how tables are sharded are left out, as they run when they will.
func listen(n *node, o *oracle.Oracle) *tap {
	t := &tap{heard: map[string]string{}}
	n.onEnding(func(order protocol.Order, received map[int]site.Output) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if order.WantVersions || t.off.Load() {
			return
		}
		if t.orders.Load() && order.Ticket.Coordinator != n.name() {
			var fragments []protocol.Fragment
			err := wire.Unpack(order.Fragments, &fragments)
			t.heard[fmt.Sprintf("order %x", order.Fragments)] = fmt.Sprint(fragments, err)
		}
		for id, out := range received {
			t.heard[fmt.Sprintf("piece%d of %x", id+1, order.Fragments)] = describePiece(o, out)
		}
	})
	return t
}

func describePiece(o *oracle.Oracle, out site.Output) string {
	var a oracle.Answer
	var err error
	if out.Piece.Encoding.IsText() {
		err = out.Piece.ReadText(func(row []*string) error { a.Add(row); return nil })
	} else {
		a, err = o.Ask(fmt.Sprintf("FROM read_parquet('%s')", out.Piece.Data.Path()))
	}
	slices.SortFunc(a.Rows, slices.Compare)
	var counts []string
	for _, m := range out.Metadata.Measured {
		counts = append(counts, fmt.Sprint(m.Fragment, ":", m.Rows))
	}
	slices.Sort(counts)
	return fmt.Sprintf("%s, after %v, %v", flat(a), counts, err)
}

// take returns what was heard since the last call, once the cluster is idle.
func (t *tap) take(c *cluster) map[string]string {
	c.quiesce()
	meshtest.Eventually(c.t, "the runs have ended", func() bool {
		return !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.site.Running() > 0 })
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	heard := maps.Clone(t.heard)
	clear(t.heard)
	return heard
}

// written is a label as an owner writes it.
type written struct {
	level int
	allow []string
}

func (w written) toml(prefix string) string {
	text := fmt.Sprintf("%slevel = %d\n", prefix, w.level)
	if w.allow != nil {
		text += fmt.Sprintf("%sallow = [%s]\n", prefix, strings.Join(strings.Fields(strings.Trim(fmt.Sprintf("%q", w.allow), "[]")), ", "))
	}
	return text
}

// place is where a label is written. With no column, it is the table's.
type place struct{ node, table, column string }

// policy is random labels for a world. It judges them by the manual's words, and by none of the product's code.
type policy struct {
	world  *sqlgen.World
	labels map[place]written
}

var testTags = []string{"red", "blue"}

// randomMembers has a member of the lowest level, and one of the highest with all tags.
func randomMembers(dice *rand.Rand) (members []privacy.Member) {
	levels := []int{0, 1 + dice.IntN(2), 1 + dice.IntN(3), 3}
	for i, at := range dice.Perm(len(levels)) {
		m := privacy.Member{Name: sqlgen.Nodes[i], Level: privacy.Level(levels[at])}
		for _, tag := range testTags {
			if at == 3 || dice.IntN(2) == 0 {
				m.Tags = append(m.Tags, tag)
			}
		}
		members = append(members, m)
	}
	return members
}

func randomPolicy(dice *rand.Rand, w *sqlgen.World, members []privacy.Member) policy {
	p := policy{w, map[place]written{}}
	terms := slices.Concat(sqlgen.Nodes, []string{"tag:red", "tag:blue", "tag:red", "tag:blue"})
	for _, t := range w.Tables {
		// Most owners agree on which columns matter, and the first two, which are keys, seldom do.
		var odds []int
		for i := range t.Columns {
			odds = append(odds, []int{30, 90, 90, 0}[min(dice.IntN([]int{60, 60, 20, 16, 10, 5}[i]), 3)])
		}
		whole := []int{30, 90, 0}[min(dice.IntN(24), 2)]
		for _, owner := range members {
			draw := func(least int) written {
				label := written{level: least + dice.IntN(int(owner.Level)-least+1)}
				if label.level == 0 || dice.IntN(4) == 0 {
					label.allow = []string{"tag:" + testTags[dice.IntN(2)], terms[dice.IntN(len(terms))], terms[dice.IntN(len(terms))]}[dice.IntN(8)/7 : 1+dice.IntN(3)]
				}
				return label
			}
			var table written
			if dice.IntN(100) < whole {
				table = draw(0)
			}
			p.labels[place{owner.Name, t.Name, ""}] = table
			for i, c := range t.Columns {
				if dice.IntN(100) < odds[i] {
					p.labels[place{owner.Name, t.Name, c.Name}] = draw(table.level)
				}
			}
		}
	}
	return p
}

func (p policy) settings(node string, t sqlgen.Table) string {
	text := p.labels[place{node, t.Name, ""}].toml("")
	for _, c := range t.Columns {
		if label, ok := p.labels[place{node, t.Name, c.Name}]; ok {
			text += label.toml("columns." + c.Name + ".")
		}
	}
	return text
}

// admits reports whether m may read a column of a shard. With none, it is whether m may count its rows.
func (p policy) admits(m privacy.Member, table string, s sqlgen.Shard, column string) bool {
	for _, node := range s.Nodes {
		for _, label := range []written{p.labels[place{node, table, ""}], p.labels[place{node, table, column}]} {
			listed := label.allow == nil || slices.Contains(s.Nodes, m.Name) || slices.Contains(label.allow, m.Name) ||
				slices.ContainsFunc(m.Tags, func(tag string) bool { return slices.Contains(label.allow, "tag:"+tag) })
			if int(m.Level) < label.level || !listed {
				return false
			}
		}
	}
	return true
}

// twin returns a world that differs in all that m may not read and does not hold.
func (p policy) twin(dice *rand.Rand, m privacy.Member) *sqlgen.World {
	w := *p.world
	w.Tables = slices.Clone(w.Tables)
	for i, t := range w.Tables {
		var all []sqlgen.Row
		for _, s := range t.Shards {
			all = append(all, s.Rows...)
		}
		w.Tables[i].Shards = slices.Clone(t.Shards)
		for j, s := range t.Shards {
			if slices.Contains(s.Nodes, m.Name) {
				continue
			}
			var rows []sqlgen.Row
			for _, row := range s.Rows {
				row = slices.Clone(row)
				for k, c := range t.Columns {
					if !p.admits(m, t.Name, s, c.Name) {
						row[k] = all[dice.IntN(len(all))][k]
					}
				}
				if p.admits(m, t.Name, s, "") || dice.IntN(4) > 0 {
					rows = append(rows, row)
				}
			}
			w.Tables[i].Shards[j].Rows = rows
		}
	}
	return &w
}

// publicCounts gives an advert the counts of the first world. They are rounded, and sway plans.
func (p policy) publicCounts(node string, shards []catalog.Shard) {
	for i, shard := range shards {
		for _, t := range p.world.Tables {
			at := slices.IndexFunc(t.Shards, func(s sqlgen.Shard) bool { return slices.Contains(s.Nodes, node) })
			if t.Name != shard.Table || at < 0 {
				continue
			}
			shards[i].Rows, shards[i].Columns = catalog.Blur(uint64(len(t.Shards[at].Rows))), slices.Clone(shard.Columns)
			for k := range shard.Columns {
				values := map[string]bool{}
				for _, row := range t.Shards[at].Rows {
					values[row[k]] = true
				}
				shards[i].Columns[k].Distinct = catalog.Blur(uint64(len(values)))
			}
		}
	}
}

var (
	tableInFrom = regexp.MustCompile(`\b(t\d) (a\d+)\b`)
	selectsAll  = regexp.MustCompile(`(EXISTS \()?SELECT \* `)
)

// mayTouch reports whether a query's text leaves it any way to read a column of a table.
func mayTouch(sql, table, column string) bool {
	for _, use := range tableInFrom.FindAllStringSubmatch(sql, -1) {
		star := slices.ContainsFunc(selectsAll.FindAllStringSubmatch(sql, -1), func(m []string) bool { return m[1] == "" })
		if use[1] == table && (column == "" || star || regexp.MustCompile(`(\b`+use[2]+`\.|[^.\w])`+column+`\b`).MatchString(sql)) {
			return true
		}
	}
	return false
}

// clears reports whether m may read all that a query might touch.
func (p policy) clears(m privacy.Member, sql string) bool {
	for _, t := range p.world.Tables {
		for _, c := range append(slices.Clip(t.Columns), sqlgen.Column{}) {
			if mayTouch(sql, t.Name, c.Name) && slices.ContainsFunc(t.Shards, func(s sqlgen.Shard) bool { return !p.admits(m, t.Name, s, c.Name) }) {
				return false
			}
		}
	}
	return true
}

// comparedNumber matches a column of a table in FROM, and a number that it is compared with.
var comparedNumber = regexp.MustCompile(`\b(a\d+)\.(\w+) (?:=|<>|<|<=|>|>=|IS DISTINCT FROM|(?:NOT )?BETWEEN) \d+\b`)

// otherLiterals returns a query that differs in the numbers that it compares with columns that m may not read on some shard.
func (p policy) otherLiterals(sql string, m privacy.Member) string {
	return comparedNumber.ReplaceAllStringFunc(sql, func(term string) string {
		match := comparedNumber.FindStringSubmatch(term)
		for _, use := range tableInFrom.FindAllStringSubmatch(sql, -1) {
			for _, t := range p.world.Tables {
				if use[2] == match[1] && use[1] == t.Name && !strings.Contains(sql, "_node") && slices.ContainsFunc(t.Shards, func(s sqlgen.Shard) bool {
					return !slices.Contains(s.Nodes, m.Name) && !p.admits(m, t.Name, s, match[2])
				}) {
					return term + "7"
				}
			}
		}
		return term
	})
}

// twins is two clusters of the same members, whose data differs only in what the observer may not read.
type twins struct {
	labs     [2]*lab
	taps     [2]map[string]*tap
	members  []privacy.Member
	observer privacy.Member
	policy   policy
}

func newTwins(t *testing.T, seed uint64) *twins {
	tw := &twins{members: randomMembers(rand.New(rand.NewPCG(seed, 1)))}
	for i := range tw.labs {
		tw.labs[i], tw.taps[i] = newLabOf(t, tw.members), map[string]*tap{}
		for _, n := range tw.labs[i].nodes {
			tw.taps[i][n.name()] = listen(n, tw.labs[i].oracle)
			tw.taps[i][n.name()].orders.Store(true)
		}
	}
	return tw
}

// load reports whether the world is a new one.
func (tw *twins) load(w *sqlgen.World, seed uint64) bool {
	if tw.policy.world == w {
		return false
	}
	dice := rand.New(rand.NewPCG(seed, 2))
	low := slices.DeleteFunc(slices.Clone(tw.members), func(m privacy.Member) bool { return m.Level == 3 && len(m.Tags) == len(testTags) })
	tw.policy, tw.observer = randomPolicy(dice, w, tw.members), low[dice.IntN(len(low))]
	for i, world := range []*sqlgen.World{w, tw.policy.twin(dice, tw.observer)} {
		tw.labs[i].settings = tw.policy.settings
		for _, n := range tw.labs[i].nodes {
			n.editAdvert.Store(new(tw.policy.publicCounts))
			tw.taps[i][n.name()].off.Store(n.name() != tw.observer.Name)
		}
		tw.labs[i].load(world)
	}
	return true
}
