package tabular

import (
	"fmt"
	"slices"
)

// maxNotes is the number of notes on one table past which only those that say something new are kept.
const maxNotes = 8

// Doubt is what a query may be told of a [Note]. It quotes no value, path, line or count.
type Doubt struct {
	// Column is the one that it is about, or "" if it is about the rows.
	Column string
	// Cause is a clause about the shard, and Remedy one that tells its owner what to do.
	Cause, Remedy string
	// Unusable says that a query which reads the column would give a wrong result.
	Unusable bool
	// AnyColumn says that it was drawn from values which may be in any column.
	AnyColumn bool
}

// Note tells of something that was read in a way that the owner may not expect.
type Note struct {
	Doubt
	// Detail is for the owner alone.
	Detail string
}

func (n Note) String() string { return n.Detail }

// The doubts about a table's rows.
var (
	unendedRow     = Doubt{Cause: "a last row is left out, since its line has not ended", Remedy: "set growing = false if the file is finished"}
	shortRow       = Doubt{Cause: "a last row is left out, since it is not whole", Remedy: "finish or remove it"}
	likelyTitle    = Doubt{Cause: "a line that may be a header is left out as a title", Remedy: "set skip", AnyColumn: true}
	likelyHeader   = Doubt{Cause: "a first row that may be a header is read as data", Remedy: "set header", AnyColumn: true}
	likelyFraction = Doubt{Cause: "what may be one number with a decimal comma is read as two columns", Remedy: "set decimal or delimiter", AnyColumn: true}
	droppedFooter  = Doubt{Cause: "a last row that may be data is left out as a footer", Remedy: "set footer", AnyColumn: true}
	keptFooter     = Doubt{Cause: "a last row that looks like a footer is read as data", Remedy: "set footer", AnyColumn: true}
	keptTotal      = Doubt{Cause: "a row that looks like a total is read as data", Remedy: "remove it, or set footer = 0 if it is data", AnyColumn: true}
)

// Notes returns the table's notes, which have each of its doubts at least once.
func (t *Table) Notes() []Note { return t.notes }

// Note adds to the notes.
func (t *Table) Note(doubt Doubt, detail string) {
	if len(t.notes) < maxNotes || !slices.ContainsFunc(t.notes, func(n Note) bool { return n.Doubt == doubt }) {
		t.notes = append(t.notes, Note{doubt, detail})
	}
}

func (c *column) doubt(predicate, remedy string) Doubt {
	return Doubt{Column: c.name, Cause: fmt.Sprintf("column %q %s", c.name, predicate), Remedy: remedy}
}

// unusable returns a doubt that stops a query. The %s in its remedy is the key of the column's type.
func (c *column) unusable(predicate, remedy string) Doubt {
	d := c.doubt(predicate, fmt.Sprintf(remedy, fmt.Sprintf("columns.%q.type", c.name)))
	d.Unusable = true
	return d
}
