package tabular

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxNotes is the number of notes on one table past which only those that say something new are kept.
const maxNotes = 8

// Warning is what a query may be told of a [Note]. It quotes no value, path, line or count.
type Warning struct {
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
	Warning
	// Detail is for the owner alone.
	Detail string
}

func (n Note) String() string { return n.Detail }

// The warnings about a table's rows.
var (
	unendedRow     = Warning{Cause: "a last row is left out, since its line has not ended", Remedy: "set growing = false if the file is finished"}
	shortRow       = Warning{Cause: "a last row is left out, since it is not whole", Remedy: "finish or remove it"}
	likelyTitle    = Warning{Cause: "a line that may be a header is left out as a title", Remedy: "set skip", AnyColumn: true}
	likelyHeader   = Warning{Cause: "a first row that may be a header is read as data", Remedy: "set header", AnyColumn: true}
	likelyUnits    = Warning{Cause: "a first row that may be units is read as data", Remedy: "set units", AnyColumn: true}
	likelyFraction = Warning{Cause: "what may be one number with a decimal comma is read as two columns", Remedy: "set decimal or delimiter", AnyColumn: true}
	droppedFooter  = Warning{Cause: "a last row that may be data is left out as a footer", Remedy: "set footer", AnyColumn: true}
	keptFooter     = Warning{Cause: "a last row that looks like a footer is read as data", Remedy: "set footer", AnyColumn: true}
	keptTotal      = Warning{Cause: "a row that looks like a total is read as data", Remedy: "remove it, or set footer = 0 if it is data", AnyColumn: true}
	keptSubtotal   = Warning{Cause: keptTotal.Cause, Remedy: "remove it, or have queries leave it out with WHERE", AnyColumn: true}
)

// noteList collects a table's notes, and keeps each warning at least once.
type noteList struct{ all []Note }

func (l *noteList) add(w Warning, detail string) {
	if len(l.all) < maxNotes || !slices.ContainsFunc(l.all, func(n Note) bool { return n.Warning == w }) {
		l.all = append(l.all, Note{w, detail})
	}
}

// ColumnWarning returns one whose predicate is said of a column. Any %s in its remedy is the key of the column's type.
func ColumnWarning(column, predicate, remedy string, unusable bool) Warning {
	key := fmt.Sprintf("columns.%q.type", column)
	return Warning{Column: column, Cause: fmt.Sprintf("column %q %s", column, predicate), Remedy: strings.Replace(remedy, "%s", key, 1), Unusable: unusable}
}

// MissingColumn returns the note on a column that a file with rows lacks, as it does if the column was renamed.
func MissingColumn(column, file string) Note {
	w := ColumnWarning(column, "is missing from some files, so it is NULL in their rows", "give it one name in every file, or set %s to accept that", false)
	return Note{w, fmt.Sprintf("%s has no column %q, so it is NULL in those rows; %s", file, column, w.Remedy)}
}

// addText notes a column that is text, though its owner may not think so.
func (l *noteList) addText(c *column) {
	example, typed := cmp.Or(c.word, c.odd), c.filled-c.gaps-c.words
	ordered := c.kinds&(numeric&^infinite|temporal|clock) != 0
	note := func(predicate, remedy string, unusable bool) {
		w := ColumnWarning(c.name, predicate, remedy, unusable)
		l.add(w, fmt.Sprintf("%s makes column %q text; %s", example, c.name, w.Remedy))
	}
	switch {
	case c.kinds&powered != 0 && c.kinds&^numeric == 0 && c.kinds&fraction == 0:
		w := ColumnWarning(c.name, "has values that may be IDs or numbers", `set %s to "VARCHAR" or "DOUBLE"`, true)
		l.add(w, fmt.Sprintf("%s may be an ID or a number, so column %q is text; %s", c.power, c.name, w.Remedy))
	case example == "", c.kinds&code != 0, c.traits&prose != 0 && c.words > typed:
	case c.traits&unreadZones != 0 && c.traits&prose == 0:
		note("has times with a zone that is not read", `save them with dates and offsets, or set %s to "TIMETZ" or "VARCHAR"`, true)
	case c.traits&amounts != 0 && c.traits&prose == 0:
		note("has amounts with a sign or a unit that is not read", `save it with plain numbers, or set %s = "VARCHAR" and convert it in the query`, true)
	case ordered:
		note("has numbers or dates, and a value that cannot be read as one",
			`mend it, add it to nulls if it means no value, set units if it is in a row of units, or set %s = "VARCHAR" to keep the column as text`, true)
	case c.traits&quotedFraction != 0 && typed == 0:
		note("has numbers that are stored as text", `set %s to "DOUBLE" or "VARCHAR"`, false)
	case c.kinds&(boolean|nested) != 0:
		note("has values of several kinds, and is read as text", "mend them, add one that means no value to nulls, or set %s", false)
	}
}
