package sqlsplit

import (
	"slices"
	"strconv"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// Fragment is one statement at one site.
type Fragment struct {
	Site int
	// SQL reads Scans and Pieces by their names, and no other table. With none,
	// the fragment's output is its one piece, as it is.
	SQL    string
	Scans  []Scan
	Pieces []Piece
	// Text says that the output is the answer, with each value printed.
	Text bool
	// Does lists its steps in words, from the first to run.
	Does []string

	// Rows, Bytes and Ready are estimates of its output, and Label what the
	// planner expects the site to find.
	Rows, Bytes float64
	Ready       time.Duration
	Label       privacy.Label

	step *joinplan.Step
}

// Scan is a fragment's read of its site's own shard.
type Scan struct {
	Name, Table string
	Columns     []string
	// Schema is the shard's as the plan knew it.
	Schema uint64
	// Relies says that the fragment is right only for the rows that proved the query's pairs.
	Relies bool
	// Rule, if set, is the ID of the release rule whose cells are read, whole, in place of the rows.
	Rule string `msgpack:",omitempty"`
	// Times, if set, is a query of no table that gives two BIGINTs. The fragment needs only those of a
	// stream's events whose times, in microseconds, are at least the first and less than the second.
	Times string `msgpack:",omitempty"`
}

// Piece is a fragment's read of an earlier one's output.
type Piece struct {
	Name     string
	Fragment int
}

// read returns the query by which f reads the output of an earlier fragment.
func (f *Fragment) read(fragment int) string {
	// The user's CTEs all have the separator in their names, so none can hide this one.
	piece := Piece{Name: "piece" + strconv.Itoa(fragment+1), Fragment: fragment}
	if !slices.Contains(f.Pieces, piece) {
		f.Pieces = append(f.Pieces, piece)
	}
	return "SELECT * FROM " + piece.Name
}

func (f *Fragment) note(does string) {
	if does != "" {
		f.Does = append(f.Does, does)
	}
}
