//go:build cgo

package compile

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/internal/stream/plan"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// A file in testdata has a query on each line, and comments that begin with "#". The lines that begin with "|"
// are its plan or its refusal, which -update rewrites. Each plan must also give one DuckDB's answer.
func TestTranscripts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	n := world(t)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			must(t, err)
			var got strings.Builder
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, "|") {
					continue
				}
				got.WriteString(line)
				if sql := strings.TrimSpace(line); sql != "" && sql[0] != '#' {
					t.Run("", func(t *testing.T) { got.WriteString(n.in(t).transcript(sql)) })
				}
			}
			if *update {
				must(t, os.WriteFile(file, []byte(got.String()), 0o600))
				return
			}
			wantLines := append(strings.Split(string(want), "\n"), "")
			for i, line := range strings.Split(got.String(), "\n") {
				if line != wantLines[i] {
					t.Fatalf("%s:%d differs; run with -update and read the diff\n got: %s\nwant: %s", file, i+1, line, wantLines[i])
				}
			}
		})
	}
}

func (n *node) in(t testing.TB) *node {
	inner := *n
	inner.t = t
	return &inner
}

func (n *node) transcript(sql string) (text string) {
	n.t.Log(sql)
	q, err := n.compile(sql, Options{})
	if err != nil {
		e := fault.From(err)
		remedy, _, _ := strings.Cut("\n"+e.Remedy, "\n  ")
		text = "refused: " + e.Cause + strings.TrimRight(remedy, "\n")
	} else {
		text = q.Describe()
		n.check(sql, q)
	}
	return "| " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n| ") + "\n"
}

// inOneWindow has what a one-off query must say in the place of a continuous one's words.
var inOneWindow = strings.NewReplacer(
	"window_start", "TIMESTAMP '2020-01-01 00:00:00'", "window_end", "TIMESTAMP '2020-01-01 00:01:00'", "now()", "TIMESTAMPTZ '2020-01-01 00:01:00+00'",
	"current_date", "CAST(TIMESTAMPTZ '2020-01-01 00:01:00+00' AS DATE)", "_revision", "2::BIGINT", "_partial", "['far', 'near']",
)

// check stores a plan, has DuckDB check its programs, and compares it and its twin with the one-off query.
func (n *node) check(sql string, q *Compiled) {
	packed, err := wire.Marshal(q)
	must(n.t, err)
	stored := &Compiled{}
	must(n.t, wire.Unmarshal(packed, stored))
	if stored.Describe() != q.Describe() || !reflect.DeepEqual(stored.Output, q.Output) {
		n.t.Errorf("it is stored as\n%s", stored.Describe())
	}
	for _, s := range q.Stages[0].Sources {
		for _, term := range append(s.Feed.Filter.Terms, plan.Term{Calc: s.Feed.Select.Calc}) {
			if term.Calc != nil {
				must(n.t, n.engine.CheckProgram(n.t.Context(), term.Calc.Program))
			}
		}
	}
	first := q.Stages[0]
	if len(q.Stages) > 1 || slices.ContainsFunc(first.Nodes, func(n plan.Node) bool { return n.Timer != nil }) || strings.Contains(sql, "random()") {
		return
	}
	if first.Sources[0].Feed.Window.Percent > 0 {
		if one, many := n.answer(stored, true), n.answer(stored, true, true); len(one) == 0 || !slices.Equal(one, many) {
			n.t.Errorf("the sample gives %v and %v", one, many)
		}
		return
	}
	st, err := cql.Parse(sql)
	must(n.t, err)
	want, columns := n.ask(inOneWindow.Replace(st.SQL))
	twin, err := n.compile(sql, Options{General: true})
	must(n.t, err)
	if !catalog.SameTypes(columns, q.Columns) || !slices.Equal(twin.Columns, q.Columns) {
		n.t.Errorf("its columns are %v, its twin's %v, and DuckDB's %v", q.Columns, twin.Columns, columns)
	}
	for name, got := range map[string][]string{"it": n.answer(stored, true, true), "its twin": n.answer(twin, true), "its twin, for many instants,": n.answer(twin, true, true)} {
		if !strings.Contains(sql[strings.LastIndex(sql, ")")+1:], "ORDER BY") {
			slices.Sort(got)
			slices.Sort(want)
		}
		if !slices.Equal(got, want) {
			n.t.Errorf("%s gives\n%.500s, and not\n%.500s", name, strings.Join(got, "|"), strings.Join(want, "|"))
		}
	}
	empty := slices.Sorted(slices.Values(n.answer(stored, false)))
	if many := slices.Sorted(slices.Values(n.answer(twin, true, false))); !slices.Equal(empty, many) {
		n.t.Errorf("for an empty window it gives %v, and its twin %v", empty, many)
	}
	if feed := first.Sources[0].Feed; len(empty) > 0 && feed.Window.Closes() && len(feed.Filter.Terms) > 0 && !feed.KeepRejected {
		n.t.Errorf("a window of rejected events would not give %v", empty)
	}
}
