package faultrun

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	acknowledged = "events acknowledged"
	batchSize    = 20
	// Windows are this many seconds long, and start every slide.
	window, slide = 20, 10
	alertAbove    = 950
	// The events of one customer in so many are up to mostLate seconds old.
	lateOneIn, mostLate = 50, 60
)

var (
	sourceNodes = []string{north, south, kiosk}
	epoch       = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

// standingQuery writes to a stream of its own name at its home.
type standingQuery struct {
	name, home, schema, sql string
	// final has it never revise. It then reads only the customers whose events are not late.
	final bool
	// revises says that a row may be wrong until its window's last revision.
	revises bool
	// want returns the rows for the events, once all their windows have closed.
	want func(d *tables, events []event) []string
}

var standingQueries = []standingQuery{
	sums("sums", hub, false), sums("final_sums", clinic, true), alerts("alerts", clinic, false), alerts("final_alerts", hub, true),
}

// reads returns the condition on the events that a query reads.
func reads(final bool) string {
	if final {
		return fmt.Sprintf("customer %% %d <> 0", lateOneIn)
	}
	return "true"
}

func sums(name, home string, final bool) standingQuery {
	sql := fmt.Sprintf("SELECT epoch(window_end)::BIGINT - %d AS second, customer %% 3 AS station, count(*) AS n, sum(value)::BIGINT AS total "+
		"FROM air [RANGE %d SECONDS SLIDE %d SECONDS] WHERE %s GROUP BY window_end, station", epoch.Unix(), window, slide, reads(final))
	want := func(_ *tables, events []event) (rows []string) {
		counts, totals := map[[2]int]int{}, map[[2]int]int{}
		for _, e := range events {
			for end := (e.second/slide + 1) * slide; end <= e.second+window; end += slide {
				key := [2]int{end, e.customer % 3}
				counts[key], totals[key] = counts[key]+1, totals[key]+e.value
			}
		}
		for key, n := range counts {
			rows = append(rows, fmt.Sprintf("%d,%d,%d,%d", key[0], key[1], n, totals[key]))
		}
		return rows
	}
	return standingQuery{name, home, "{ second = 'BIGINT', station = 'BIGINT', n = 'BIGINT', total = 'BIGINT' }", sql, final, !final, want}
}

func alerts(name, home string, final bool) standingQuery {
	sql := fmt.Sprintf("SELECT id, region FROM air [NOW] JOIN customers USING (customer) WHERE value > %d AND %s", alertAbove, reads(final))
	want := func(d *tables, events []event) (rows []string) {
		for _, e := range events {
			if e.value > alertAbove {
				rows = append(rows, fmt.Sprintf("%d,%d", e.id, d.region[e.customer]))
			}
		}
		return rows
	}
	return standingQuery{name, home, "{ id = 'BIGINT', region = 'BIGINT' }", sql, final, false, want}
}

// streamConfig lets no source fall idle, so that no event is made late by how long its node is down.
func streamConfig(node string) (config string) {
	if slices.Contains(sourceNodes, node) {
		config = "[streams.air]\nlevel = 0\ntime = 'ts'\nidle = '7d'\nschema = { ts = 'TIMESTAMP', id = 'BIGINT', customer = 'BIGINT', value = 'BIGINT' }\n"
	}
	for _, q := range standingQueries {
		if q.home == node {
			config += fmt.Sprintf("[streams.%s]\nschema = %s\n", q.name, q.schema)
		}
	}
	return config
}

// fate is what a publisher was told of an event.
type fate int

const (
	refused fate = iota
	uncertain
	stored
)

type event struct {
	id, second, customer, value int
	fate                        fate
}

func (e event) mayBeLate() bool { return e.customer%lateOneIn == 0 }

func (e event) row() string { return fmt.Sprintf("%d,%d,%d", e.id, e.customer, e.value) }

type streams struct {
	*run
	sources []*source
}

// source publishes each event once, and remembers what came of it.
type source struct {
	*run
	node    string
	firstID int

	lock   sync.Mutex
	events []event
}

func newStreams(r *run) *streams {
	s := &streams{run: r}
	for i, node := range sourceNodes {
		s.sources = append(s.sources, &source{run: r, node: node, firstID: i * 1e8})
	}
	for _, q := range standingQueries {
		if o := r.edged(q.home, "", "watch", "create", q.name, q.sql, "--into", q.name, "--from", "start", fmt.Sprint("--final=", q.final)); o.code != 0 {
			r.t.Fatal(o)
		}
	}
	return s
}

func (s *source) sent() []event {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Clip(s.events)
}

func (s *source) publish(random *rand.Rand) {
	batch := make([]event, batchSize)
	for i := range batch {
		e := event{second: int(time.Since(s.began).Seconds()), customer: random.IntN(customerCount), value: random.IntN(1000)}
		if e.mayBeLate() {
			e.second = max(e.second-random.IntN(mostLate), 0)
		}
		batch[i] = e
	}
	s.send(batch)
}

var storedCount = regexp.MustCompile(`stored (at least )?(\d+|no) event`)

// send returns the outcome unless all the events were acknowledged.
func (s *source) send(batch []event) (problem string) {
	var lines strings.Builder
	for i := range batch {
		e := &batch[i]
		e.id = s.firstID + len(s.sent()) + i
		fmt.Fprintf(&lines, `{"ts": %q, "id": %d, "customer": %d, "value": %d}`+"\n",
			epoch.Add(time.Duration(e.second)*time.Second).Format(time.RFC3339), e.id, e.customer, e.value)
	}
	o := s.edged(s.node, lines.String(), "publish", "air")
	sure, rest := len(batch), refused
	if o.code != 0 {
		s.checkError("publishes", o)
		sure, problem = 0, o.String()
		if said := storedCount.FindStringSubmatch(o.stderr); said != nil {
			sure, _ = strconv.Atoi(said[2])
			if said[1] != "" {
				rest = uncertain
			}
		}
	}
	for i := range batch {
		batch[i].fate = rest
		if i < sure {
			batch[i].fate = stored
		}
	}
	s.count(acknowledged, sure)
	s.lock.Lock()
	defer s.lock.Unlock()
	s.events = append(s.events, batch...)
	return problem
}

// readBack asks any node for a source's latest events whose fate is known.
func (s *streams) readBack(random *rand.Rand) {
	from := pick(random, s.sources)
	sent := from.sent()
	first, last := len(sent), len(sent)
	for first > 0 && last-first < 10*batchSize && sent[first-1].fate != uncertain {
		first--
	}
	q := question{sql: fmt.Sprintf("SELECT id, customer, value FROM air WHERE _node = '%s' AND id >= %d AND id < %d ORDER BY id", from.node, from.firstID+first, from.firstID+last)}
	for _, e := range sent[first:] {
		if e.fate == stored {
			q.want += e.row() + "\n"
		}
	}
	if q.want != "" {
		s.ask(pick(random, nodes), q)
		pause(s.working, time.Second)
	}
}

// rows returns the sorted rows of a query, once it is answered.
func (s *streams) rows(node, sql string) (rows []string) {
	s.await(func() string {
		o := s.edged(node, "", "query", "--format", "csv", sql)
		if o.code != 0 {
			s.checkError("queries", o)
			return o.String()
		}
		rows = strings.Fields(o.stdout)[1:]
		return ""
	})
	slices.Sort(rows)
	return rows
}

// checkAll closes every window with a last event at each source, and holds the
// streams to what was published.
func (s *streams) checkAll() {
	until := int(time.Since(s.began).Seconds()) + 10*window
	var events []event
	for _, from := range s.sources {
		s.await(func() string { return from.send([]event{{second: until}}) })
		events = append(events, from.checkLog(s.rows(hub, fmt.Sprintf("SELECT id, customer, value FROM air WHERE _node = '%s'", from.node)))...)
	}
	// Nothing closes the windows of the last events themselves.
	events = slices.DeleteFunc(events, func(e event) bool { return e.second == until })
	for _, q := range standingQueries {
		s.checkResults(q, slices.DeleteFunc(slices.Clone(events), func(e event) bool { return q.final && e.mayBeLate() }))
	}
}

// checkResults holds a query's stream to the events that it reads.
func (s *streams) checkResults(q standingQuery, events []event) {
	want := slices.Sorted(slices.Values(q.want(s.tables, events)))
	var got []string
	differs := func() string { return difference(strings.Join(got, "\n"), strings.Join(want, "\n")) }
	s.await(func() string {
		got = s.rows(q.home, "FROM "+q.name)
		decided := len(got) >= len(want) || slices.ContainsFunc(got, func(row string) bool { return !slices.Contains(want, row) })
		if slices.Equal(got, want) || decided && !q.revises {
			return ""
		}
		return fmt.Sprintf("in %s %s: %s", q.name, differs(), s.edged(q.home, "", "watch", "list").stdout)
	})
	if !slices.Equal(got, want) {
		s.fail("wrong results in %s: %s", q.name, differs())
	}
	s.count("results of standing queries, each once", len(got))

	status, o := listed[struct{ Revisions, Lost, Failed int }](s.run, q.home, "watch", "list", q.name)
	if len(status) != 1 || (status[0].Revisions > 0) != q.revises || status[0].Lost+status[0].Failed > 0 {
		s.fail("wrong counts of %s: %+v, from %v", q.name, status, o)
		return
	}
	s.count("windows revised", status[0].Revisions)
}

// checkLog returns the events that a source has stored, given its rows.
func (s *source) checkLog(rows []string) (events []event) {
	copies := map[string]int{}
	for _, row := range rows {
		copies[row]++
	}
	for _, e := range s.sent() {
		switch n := copies[e.row()]; {
		case n == 0 && e.fate == stored:
			s.fail("an acknowledged event is lost: %s on %s", e.row(), s.node)
		case n > 1 || n == 1 && e.fate == refused:
			s.fail("an event is stored more often than its publisher was told: %s on %s, %d times", e.row(), s.node, n)
		case n == 1:
			events = append(events, e)
		}
		delete(copies, e.row())
	}
	if len(copies) > 0 {
		s.fail("%s has events that nobody published: %.200q", s.node, slices.Sorted(maps.Keys(copies)))
	}
	return events
}
