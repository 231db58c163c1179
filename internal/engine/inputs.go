package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Input is a table that a fragment may read.
type Input struct {
	name    string
	columns []catalog.Column
	// rows is the trusted query that yields them.
	rows string
}

// Input returns the fragment's output as another's input. It is worked out whenever it is read.
func (c Checked) Input(name string) Input {
	return Input{name, c.columns, c.fragment.query()}
}

// Integers returns an input with the named columns, which are equally long and not empty.
func Integers(name string, names []string, columns [][]int64) Input {
	in := Input{name: name}
	var list []string
	for i, column := range columns {
		// One literal, since the parser is slow over many.
		var text []byte
		for _, n := range column {
			text = append(strconv.AppendInt(text, n, 10), ',')
		}
		value := fmt.Sprintf("'%s'", text[:len(text)-1])
		if len(column) > 1 {
			value = "unnest(string_split(" + value + ", ','))"
		}
		in.columns = append(in.columns, catalog.Column{Name: names[i], Type: "BIGINT"})
		list = append(list, fmt.Sprintf("CAST(%s AS BIGINT) AS %s", value, sqltree.Ident(names[i])))
	}
	in.rows = "SELECT " + strings.Join(list, ", ")
	return in
}

// United returns as one input the rows of Parquet pieces, under the columns of the first.
func United(name string, pieces []*Piece) Input {
	columns := pieces[0].Columns
	var parts []string
	for _, p := range pieces {
		parts = append(parts, p.rowsAs(columns))
	}
	return Input{name, columns, strings.Join(parts, " UNION ALL ")}
}

// Name returns the one by which a fragment reads the input.
func (in Input) Name() string { return in.name }

// Columns returns the input's.
func (in Input) Columns() []catalog.Column { return slices.Clone(in.columns) }

// As returns the input under another name.
func (in Input) As(name string) Input { return Input{name, in.columns, in.rows} }
