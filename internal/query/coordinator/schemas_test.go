//go:build cgo

package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

// schemaProbes are what the observer asks of the table x, to learn its names.
var schemaProbes = []string{
	"FROM x", "DESCRIBE x", "SELECT name0 FROM x", "SELECT nam FROM x", "SELECT nested.field0 FROM x", "SELECT nested.* FROM x",
	"SELECT typeof(nested) FROM x", "SELECT COLUMNS('0') FROM x", "SELECT k, count(*) FROM x GROUP BY k", "SELECT * EXCLUDE (nested) FROM x",
	"SELECT later FROM x", "SELECT k FROM x WHERE later = 'value0'", "SELECT open FROM x", "SELECT open.later0 FROM x",
}

// judgeSchemas gives a node a table whose hidden names differ between the twins, and then
// a column and a field more. What the observer is told of it, and can read in the adverts, must not.
func (tw *twins) judgeSchemas(seed uint64, count *tally) (problem string) {
	dice := rand.New(rand.NewPCG(seed, 4))
	owners := slices.DeleteFunc(slices.Clone(tw.members), func(m privacy.Member) bool { return m.Name == tw.observer.Name })
	owner := owners[dice.IntN(len(owners))]
	closed := written{allow: []string{}}
	if owner.Level > tw.observer.Level && dice.IntN(2) == 0 {
		closed = written{level: int(owner.Level)}
	}
	whole := dice.IntN(2) == 0
	settings := "level = 0\n" + closed.toml("columns.nested.")
	if whole {
		settings = closed.toml("") + []string{"", "[[tables.x.release]]\nlevel = 0\nallow = ['" + tw.observer.Name + "']\naggregates = ['count(*)']\nby = ['k']\nmin_rows = 2\n"}[dice.IntN(2)]
	}
	var heard [2][]string
	for i, l := range tw.labs {
		n, observer := l.node(owner.Name), l.node(tw.observer.Name)
		name, file := "name", fmt.Sprintf("x%d.jsonl", seed)
		if whole {
			name = fmt.Sprint("name", i)
		}
		row := fmt.Sprintf(`{"k":1,"%s":2,"nested":{"field%d":3},"open":{"a":4}}`+"\n", name, i)
		later := fmt.Sprintf(`{"k":1,"%s":2,"nested":{"field%d":3},"open":{"a":4,"later%[2]d":5},"later":"value%[2]d"}`+"\n", name, i)
		before := n.config
		// With no label on a column, the owner forgets the columns that the last x had.
		n.configure(before + "[tables.x]\npath = 'none.jsonl'\n")
		for _, text := range []string{row + row, row + later} {
			n.write(file, text)
			n.configure(fmt.Sprintf("%s[tables.x]\npath = '%s'\n%s", before, file, settings))
			l.settle()
			_, known := observer.inventory.Known()
			cp, _ := known.Copy(owner.Name, "x")
			_, tables, err := observer.Tables(l.t.Context(), exchange.Bearer{})
			must(l.t, err)
			heard[i] = append(heard[i], fmt.Sprintf("the advert: %+v", cp), fmt.Sprintf("the table: %+v", tables.Table("x").Columns))
			for probe := seed % 2; probe < uint64(len(schemaProbes)); probe += 2 {
				got, err := observer.ask(schemaProbes[probe])
				heard[i] = append(heard[i], fmt.Sprintf("%s: %v %s %v", schemaProbes[probe], got.Columns, flat(got), err))
			}
		}
		n.configure(before)
		l.settle()
		tw.taps[i][tw.observer.Name].take(l.cluster)
	}
	count.probed += len(heard[0])
	for i, got := range heard[0] {
		if got != heard[1][i] {
			return fmt.Sprintf("with x on %s under %s, %s gets\n%s\nin one world, and in the other\n%s\n", owner.Name, strings.TrimSpace(settings), tw.observer.Name, got, heard[1][i])
		}
	}
	return ""
}
