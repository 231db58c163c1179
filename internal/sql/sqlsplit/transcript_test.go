//go:build cgo

package sqlsplit

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestTranscripts runs the files in testdata. These commands describe a cluster,
// whose links all have a round trip of 10 ms and 20 Mbit/s:
//
//	node NAME... [level=0]
//	shard TABLE at=NODE,... rows=N [level=0] [replica=NAME] COLUMN:TYPE[:DISTINCT]...
//	stream TABLE [time=COLUMN]          its shards so far are a stream's
//	label TABLE COLUMN level=N
//	release TABLE by=COLUMN,... gives=AGGREGATE,... level=N
//	prove TABLE.COLUMN TABLE.COLUMN     no value of either is on two nodes
//
// Each node in at has a shard of its own, or with replica a copy of one. A shard
// with no columns has those of the table's first, and ~ is a space in a type.
// These commands ask a query:
//
//	query SQL                           indented lines continue it
//	split [without=RULE,...] [cells=USE,...]
//	plan NODE [without=RULE,...] [cells=USE,...] [down=NODE,...] [broken=FROM>TO,...]
//	learn FRAGMENT=ROWS...              what the last plan's fragments yielded
//
// The lines that begin with "|" are the transcript, which -update rewrites.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	e := openEngine(t)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := newScenario(t, e).play(string(want))
			if !*update {
				compareLines(t, file, got, string(want))
			} else if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func openEngine(t testing.TB) *engine.Engine {
	e, err := engine.Open(engine.Options{Scratch: t.TempDir(), Memory: 128 << 20, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func compareLines(t *testing.T, file, got, want string) {
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(want+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d differs; run with -update and read the diff\n got: %s\nwant: %s", file, i+1, gotLines[i], wantLines[i])
		}
	}
}

var ruleNames = map[string]Rules{
	"placement": ^Rules(0), "reductions": ^Blocks, "pushdown": Pushdown, "transitive": Transitive, "key-filters": KeyFilters,
	"hashed-keys": HashedKeys, "partials": Partials, "early": Early, "shardwise": Shardwise,
}

// scenario is the state of one file.
type scenario struct {
	t      testing.TB
	engine *engine.Engine

	members []privacy.Member
	copies  []catalog.Copy
	proven  map[Pair]bool
	facts   factMap

	sql  string
	last *Plan
	// doubt is that of the last split.
	doubt resolve.Doubt
	// options are those of the current command that it has not read yet.
	options map[string]string
}

type factMap map[string]Fact

func (m factMap) Get(signature string) (Fact, bool) {
	fact, ok := m[signature]
	return fact, ok
}

func newScenario(t testing.TB, e *engine.Engine) *scenario {
	return &scenario{t: t, engine: e, proven: map[Pair]bool{}, facts: factMap{}}
}

// play returns a script with a new transcript after each command.
func (s *scenario) play(script string) string {
	var out strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "|") {
			continue
		}
		out.WriteString(line)
		for printed := range strings.Lines(s.run(line)) {
			out.WriteString(strings.TrimRight("| "+printed, " \n") + "\n")
		}
	}
	return out.String()
}

func (s *scenario) run(line string) (transcript string) {
	command, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	switch command {
	case "#":
		return ""
	case "query":
		s.sql = rest
		return ""
	case "":
		s.sql += "\n" + rest
		return ""
	}
	var args []string
	s.options = map[string]string{}
	for word := range strings.FieldsSeq(rest) {
		if name, value, ok := strings.Cut(word, "="); ok {
			s.options[name] = value
		} else {
			args = append(args, word)
		}
	}
	var err error
	switch command {
	case "node":
		s.addNodes(args)
	case "shard":
		s.addShards(args[0], args[1:])
	case "stream":
		column := s.option("time")
		for _, shard := range s.shardsOf(args[0]) {
			shard.Stream, shard.Time = true, column
		}
	case "label":
		s.addLabel(args[0], args[1])
	case "release":
		s.addRelease(args[0])
	case "prove":
		s.prove(args[0], args[1])
	case "split":
		transcript, err = s.showSplit()
	case "plan":
		transcript, err = s.showPlan(args[0])
	case "learn":
		s.learn()
	default:
		s.t.Fatalf("unknown command: %s", line)
	}
	if err != nil {
		return printError(err)
	}
	if len(s.options) > 0 {
		s.t.Fatalf("unknown options %v: %s", s.options, line)
	}
	return transcript
}

func (s *scenario) option(name string) string {
	defer delete(s.options, name)
	return s.options[name]
}

func (s *scenario) list(name string) []string {
	return strings.FieldsFunc(s.option(name), func(r rune) bool { return r == ',' })
}

// number reads a count such as 1e6. No text is 0.
func (s *scenario) number(text string) int {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil && text != "" {
		s.t.Fatal(err)
	}
	return int(n)
}

func (s *scenario) label() privacy.Label {
	return privacy.Label{Level: privacy.Level(s.number(s.option("level")))}
}

func (s *scenario) addNodes(names []string) {
	level := s.label().Level
	for _, name := range names {
		s.members = append(s.members, privacy.Member{Name: name, Level: level})
	}
}

func (s *scenario) addShards(table string, columns []string) {
	shard := catalog.Shard{Table: table, Replica: s.option("replica"), Rows: catalog.Blur(uint64(s.number(s.option("rows"))))}
	shard.Label = s.label()
	for _, column := range columns {
		parts := append(strings.Split(column, ":"), "")
		c := catalog.Column{Name: parts[0], Type: strings.ReplaceAll(parts[1], "~", " "), Distinct: shard.Rows}
		if parts[2] != "" {
			c.Distinct = catalog.Blur(uint64(s.number(parts[2])))
		}
		shard.Columns = append(shard.Columns, c)
	}
	if len(columns) == 0 {
		shard.Columns = s.shardsOf(table)[0].Columns
	}
	for _, node := range s.list("at") {
		s.copies = append(s.copies, catalog.Copy{Node: node, Shard: shard})
	}
}

func (s *scenario) shardsOf(table string) (shards []*catalog.Shard) {
	for i := range s.copies {
		if s.copies[i].Table == table {
			shards = append(shards, &s.copies[i].Shard)
		}
	}
	if len(shards) == 0 {
		s.t.Fatalf("no table %s", table)
	}
	return shards
}

func (s *scenario) addLabel(table, column string) {
	label := catalog.ColumnLabel{Column: column, Label: s.label()}
	for _, shard := range s.shardsOf(table) {
		shard.Labelled = append(shard.Labelled, label)
	}
}

func (s *scenario) addRelease(table string) {
	r := catalog.Release{Rule: release.Rule{By: s.list("by"), MinRows: 10}, Label: s.label()}
	for _, text := range s.list("gives") {
		aggregate, ok := release.Parse(text)
		if !ok {
			s.t.Fatalf("no aggregate: %s", text)
		}
		r.Aggregates = append(r.Aggregates, aggregate)
	}
	for _, shard := range s.shardsOf(table) {
		shard.Releases = append(shard.Releases, r)
	}
}

func (s *scenario) prove(a, b string) {
	key := func(text string) Key {
		table, column, _ := strings.Cut(text, ".")
		return Key{table, column}
	}
	x, y := key(a), key(b)
	for _, pair := range []Pair{{x, y}, {y, x}, {x, x}, {y, y}} {
		s.proven[pair] = true
	}
}

// split takes the query through the steps that a coordinator does.
func (s *scenario) split() (q *Query, err error) {
	opts := Options{Members: s.members, Proven: func(pair Pair) bool { return s.proven[pair] }}
	for _, name := range s.list("without") {
		if ruleNames[name] == 0 {
			s.t.Fatalf("no rule %s", name)
		}
		opts.Off |= ruleNames[name]
	}
	for _, use := range s.list("cells") {
		opts.Cells = append(opts.Cells, s.number(use))
	}
	ctx := s.t.Context()
	tables := catalog.Merge(s.copies, func(a, b string) (string, bool) { return s.engine.Common(ctx, a, b) })
	withCells := tables.WithCells()
	tree, err := s.engine.Parse(ctx, s.sql)
	if err != nil {
		return nil, err
	}
	err = s.engine.WithStubs(ctx, withCells, func(stubs engine.Stubs) error {
		resolved, err := resolve.Query(tree, tables, stubs)
		if err != nil {
			return err
		}
		exposed, err := resolve.Expose(resolved, tables, stubs)
		if err != nil {
			return err
		}
		exposed, s.doubt, err = resolve.InUTC(exposed, tables, stubs)
		if err != nil {
			return err
		}
		q, err = Split(exposed, withCells, stubs, opts)
		return err
	})
	return q, err
}

func (s *scenario) showSplit() (string, error) {
	q, err := s.split()
	if err != nil {
		return "", err
	}
	return printQuery(q), nil
}

func (s *scenario) showPlan(requester string) (string, error) {
	q, err := s.split()
	if err != nil {
		return "", err
	}
	problem := s.problem(requester)
	s.last, err = q.Plan(problem, s.place(q, s.members[problem.Requester]), s.facts)
	if err != nil {
		return "", err
	}
	return printPlan(s.last, problem.Sites), nil
}

func (s *scenario) problem(requester string) joinplan.Problem {
	p := joinplan.Problem{Overhead: time.Millisecond, Requester: s.site(requester)}
	for _, m := range s.members {
		p.Sites = append(p.Sites, joinplan.Site{Member: m, Speed: 1e7})
		p.Links = append(p.Links, slices.Repeat([]joinplan.Link{{RTT: 10 * time.Millisecond, Rate: 20e6 / 8}}, len(s.members)))
	}
	for _, link := range s.list("broken") {
		from, to, _ := strings.Cut(link, ">")
		p.Links[s.site(from)][s.site(to)].Rate = 0
	}
	return p
}

func (s *scenario) site(node string) int {
	i := slices.IndexFunc(s.members, func(m privacy.Member) bool { return m.Name == node })
	if i < 0 {
		s.t.Fatalf("no node %s", node)
	}
	return i
}

// place offers every copy whose node is up. Released cells stand in for rows that the requester may not read.
func (s *scenario) place(q *Query, requester privacy.Member) map[*Read]Placement {
	down := s.list("down")
	placed := map[*Read]Placement{}
	for _, read := range q.Reads {
		policy := read.Part.Policy(read.Part.Copies[0].Node)
		place := Placement{Label: policy.Of(read.Sources()...)}
		for _, r := range policy.Releases {
			if read.Cells && !place.Label.Admits(requester) && r.Gives(read.Columns, read.Measures) {
				place = Placement{Label: r.Label, Rule: &r.Rule}
			}
		}
		for _, cp := range read.Part.Copies {
			if !slices.Contains(down, cp.Node) {
				place.Nodes = append(place.Nodes, cp.Node)
			}
		}
		placed[read] = place
	}
	return placed
}

// learn reports that some fragments had other rows than the plan expected, at the expected width.
func (s *scenario) learn() {
	outputs := map[int]Output{}
	for i, f := range s.last.Fragments {
		if text := s.option(strconv.Itoa(i + 1)); text != "" {
			rows := float64(s.number(text))
			outputs[i] = Output{Rows: rows, Bytes: rows * f.Bytes / f.Rows}
		}
	}
	maps.Copy(s.facts, s.last.Learn(outputs, s.facts))
}

func printError(err error) string {
	kind := "error"
	if _, refused := errors.AsType[*joinplan.Refusal](err); refused {
		kind = "refused"
	}
	return fmt.Sprintf("%s: %v\n", kind, err)
}
