package sqlgen

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Null stands for NULL in a Row.
const Null = "NULL"

// World is some tables and their shards. It is immutable.
type World struct {
	Tables []Table
	// key is the column by which tables are partitioned, if they are.
	key string
}

// Table is a table whose column id, if it is still there, is unique and never NULL.
type Table struct {
	Name    string
	Columns []Column
	Shards  []Shard

	// partitioned says that it follows the world's partitioning, or nearly.
	partitioned bool
}

// Column is a table's column, with its DuckDB type.
type Column struct {
	Name, Type string

	kind kind
	// Its values stand for the numbers below domain.
	domain int
}

// Shard is rows of a table. It is on one node, unless it has a Replica name.
type Shard struct {
	Nodes   []string
	Replica string
	Rows    []Row
}

// Name returns the shard's _node.
func (s Shard) Name() string { return cmp.Or(s.Replica, s.Nodes[0]) }

// Row is values as text that needs no quotes in CSV.
type Row []string

// kind is a set of types that can be compared with each other.
type kind int

const (
	anyKind kind = iota
	number
	text
	date
	// digits is text that casts to a number, where '01' and '1' then become equal.
	digits
	// place is the name of a shard.
	place
)

var typesOf = map[kind][]string{
	number: {"INTEGER", "INTEGER", "BIGINT", "BIGINT", "SMALLINT", "DECIMAL(9,2)", "DOUBLE"},
	text:   {"VARCHAR"},
	date:   {"DATE", "DATE", "TIMESTAMP"},
	digits: {"VARCHAR"},
}

const (
	// largeRows gives a key so many values that a proof starts from ranges and a sample.
	largeRows = 6000
	// null is NULL among the numbers that values stand for.
	null = -1
)

func newWorld(seed uint64) *World {
	d := &dice{^seed}
	large := seed%6 == 2
	w := &World{key: pick(d, "k", "k", "k", "id")}
	key := Column{Name: "k", kind: pick(d, number, number, number, text, date), domain: pick(d, 6, 12, 40)}
	key.Type = pick(d, typesOf[key.kind]...)
	layout := partitioning{byRange: d.chance(50), nodes: shuffled(d, Nodes)[:2+d.below(3)], domain: key.domain}
	if w.key == "id" {
		layout.domain = 40
	}
	if large {
		key.domain = 2 * largeRows
		layout.domain = key.domain
		if w.key == "id" {
			layout.domain = largeRows
		}
	}
	for i := range 5 {
		t := Table{Name: "t" + strconv.Itoa(i), Columns: columnsOf(d, i, key)}
		rows := pick(d, 8, 20, 60, 150, 300)
		switch {
		case large && i < 2:
			rows = largeRows
		case i == 4:
			rows = pick(d, 0, 1, 3, 12)
		}
		t.Columns[0].domain = max(rows, 1)
		if filled := t.fill(d, rows, w.key); d.chance(30) && rows < largeRows {
			t.Shards = layout.scatter(d, filled)
		} else {
			t.Shards, t.partitioned = layout.follow(d, filled), true
		}
		w.Tables = append(w.Tables, t)
	}
	return w
}

// columnsOf returns columns of which most are in every table, though not in one type.
func columnsOf(d *dice, table int, key Column) []Column {
	of := func(name string, k kind, domain int) Column {
		return Column{Name: name, Type: pick(d, typesOf[k]...), kind: k, domain: domain}
	}
	if d.chance(20) {
		key = of(key.Name, key.kind, key.domain)
	}
	return []Column{
		{Name: "id", Type: pick(d, "INTEGER", "BIGINT"), kind: number},
		key,
		of("j", number, pick(d, 3, 6, 12)),
		of("g", text, pick(d, 2, 4, 12)),
		of("v", number, 30),
		of("x"+strconv.Itoa(table), pick(d, number, date, date, digits), 8),
	}
}

// keyed is a row, with the number that its partitioning column stands for.
type keyed struct {
	key int
	row Row
}

func (t Table) fill(d *dice, count int, key string) []keyed {
	rows := make([]keyed, count)
	for i, c := range t.Columns {
		nulls, skewed := pick(d, 0, 0, 5, 25), d.chance(30) && c.domain < largeRows
		// With gaps, some keys of every node find no partner.
		gap := pick(d, 1, 1, 2, 5)
		if c.domain >= largeRows {
			gap = 1
		}
		for r := range rows {
			n := d.below(c.domain)
			n -= n % gap % 2
			switch {
			case i == 0:
				n = r
			case d.chance(nulls):
				n = null
			case skewed:
				n = d.below(n + 1)
			}
			rows[r].row = append(rows[r].row, c.value(d, n))
			if c.Name == key {
				rows[r].key = n
			}
		}
	}
	// Rows that differ in nothing but id.
	for r := 1; r < count; r++ {
		if key != "id" && d.chance(8) {
			rows[r].key = rows[r-1].key
			copy(rows[r].row[1:], rows[r-1].row[1:])
		}
	}
	return rows
}

// value returns what stands for n in the column. Fractions are halves, so that sums are exact in any order.
func (c Column) value(d *dice, n int) string {
	switch {
	case n == null:
		return Null
	case c.kind == digits && d.chance(30):
		return "0" + strconv.Itoa(n)
	case (c.Type == "DOUBLE" || strings.HasPrefix(c.Type, "DECIMAL")) && d.chance(15):
		return strconv.Itoa(n) + ".5"
	case c.Type == "TIMESTAMP" && d.chance(15):
		return c.kind.value(n) + " 12:00:00"
	}
	return c.kind.value(n)
}

func (k kind) value(n int) string {
	switch k {
	case text:
		return fmt.Sprintf("w%04d", n)
	case date:
		return time.Date(2020, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	case place:
		return []string{"a", "b", "c", "d", "r0", "r1"}[n%6]
	}
	return strconv.Itoa(n)
}

// String prints each table's columns, and under them its shards.
func (w *World) String() string {
	const most = 20
	var b strings.Builder
	for _, t := range w.Tables {
		var columns []string
		for _, c := range t.Columns {
			columns = append(columns, c.Name+" "+c.Type)
		}
		fmt.Fprintf(&b, "%s(%s)\n", t.Name, strings.Join(columns, ", "))
		for _, s := range t.Shards {
			fmt.Fprintf(&b, "  %s:", strings.TrimSpace(s.Replica+" on "+strings.Join(s.Nodes, " and ")))
			for _, row := range s.Rows[:min(len(s.Rows), most)] {
				fmt.Fprintf(&b, " (%s)", strings.Join(row, ", "))
			}
			if len(s.Rows) > most {
				fmt.Fprintf(&b, " and %d more", len(s.Rows)-most)
			}
			b.WriteString("\n")
		}
	}
	return b.String()
}
