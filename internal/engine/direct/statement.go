//go:build cgo

package direct

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/vector"
)

// DuckDB keeps an expression's intermediate values until its next chunk, and does not count them. Huge
// ones take long to make, so a statement that has taken slowChunk for a chunk is stopped, which frees them.
const slowChunk = 50 * time.Millisecond

// Statement is a program that stays open, with no thread of its own. It is for one goroutine at a time.
//
// It is a query that never ends, whose result streams, and so is worked out only while it is fetched:
//
//	SELECT CASE WHEN c2 <> 0 THEN edged_take(c2, TRY(row(c0 + c1)), …) END FROM edged_rows(7)
//
// The table function gives the caller's rows, and the scalar one takes the values. DuckDB reads a chunk
// ahead, and an empty chunk would end the query, so when there are no rows it gets a filler. The last
// column is 0 for that, and else the statement's number. The connection's streaming_buffer_size
// should be 1 byte, or DuckDB reads many fillers.
type Statement struct {
	query           *query
	number          int64
	types           []vector.Type
	inputs, outputs []layout
	guarded         bool

	// A run has given DuckDB the first rows of in, and has had the values of some of those.
	in           vector.Batch
	given, taken int
	into         *Result
	first        int
}

// Open prepares a program. If it is guarded, an expression that fails on a row's values fails on
// that row alone, but DuckDB refuses volatile functions. The connection is the statement's until Close.
func (c Conn) Open(p vector.Program, guarded bool) (*Statement, error) {
	inputs, inputErr := layoutsOf(p.Inputs)
	outputs, outputErr := layoutsOf(p.Outputs)
	if err := cmp.Or(inputErr, outputErr); err != nil {
		return nil, err
	}
	s := &Statement{types: p.Inputs, inputs: append(inputs, layouts["BIGINT"]), outputs: outputs, guarded: guarded}
	s.number = register(s)
	form := ", CAST((%s\n) AS %s)"
	if guarded {
		// The row tells a failure from a NULL.
		form = ", TRY(row(CAST((%s\n) AS %s)))"
	}
	var values strings.Builder
	for i, expr := range p.SQL {
		fmt.Fprintf(&values, form, expr, p.Outputs[i].Name)
	}
	q, err := c.prepare(fmt.Sprintf("SELECT CASE WHEN c%d <> 0 THEN %s(c%[1]d%[3]s) END FROM %s(%d)", len(p.Inputs), takeFunction, &values, rowsFunction, s.number))
	if err != nil {
		registry.Delete(s.number)
		return nil, err
	}
	s.query = q
	return s, nil
}

// Close frees all that it holds.
func (s *Statement) Close() {
	s.query.close()
	registry.Delete(s.number)
}

// Run adds the values for some rows to a result, in which its expressions are those from first on. After an
// error, it has added those of some first rows but not of all, and can be run again at the cost of about 100 µs.
func (s *Statement) Run(in vector.Batch, into *Result, first int) error {
	if err := conform(in, s.types); err != nil {
		return fmt.Errorf("%w: %w", ErrBatch, err)
	}
	s.in, s.given, s.taken, s.into, s.first = in, 0, 0, into, first
	defer func() { s.in, s.into = vector.Batch{}, nil }()
	began := time.Now()
	for s.taken < in.Rows {
		more, err := s.query.next(func(duckdb.DataChunk) {})
		if !more && s.taken < in.Rows {
			return cmp.Or(err, errors.New("an open statement has ended"))
		}
	}
	if time.Since(began) > slowChunk*time.Duration(1+in.Rows/chunkRows) {
		return s.query.stop()
	}
	return nil
}

func (s *Statement) columns() []layout { return s.inputs }

func (s *Statement) scan() scan { return statementScan{s} }

type statementScan struct{ *Statement }

func (statementScan) end() {}

func (s statementScan) fill(chunk duckdb.DataChunk) error {
	last := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(len(s.types)))
	if s.given >= s.in.Rows {
		// Nothing reads a filler's other columns.
		cells[int64](last, 1)[0] = 0
		duckdb.DataChunkSetSize(chunk, 1)
		return nil
	}
	count := writeChunk(chunk, s.inputs, s.in, s.given)
	numbers := cells[int64](last, count)
	for i := range numbers {
		numbers[i] = s.number
	}
	s.given += count
	return nil
}

// take is given the statement's number, and then each expression's values.
func (s *Statement) take(chunk duckdb.DataChunk) {
	count := int(duckdb.DataChunkGetSize(chunk))
	for i, l := range s.outputs {
		values := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i+1))
		var failed []bool
		if s.guarded {
			failed, values = nullsOf(values, count), duckdb.StructVectorGetChild(values, 0)
		}
		s.into.add(s.first+i, l, values, count, failed)
	}
	s.taken += count
}

// add appends an expression's values. failed is nil, or says on which rows it has.
func (r *Result) add(expr int, l layout, values duckdb.Vector, count int, failed []bool) {
	v, nulls := &r.Columns[expr], nullsOf(values, count)
	if l.stored == duckdb.TypeVarchar {
		failed = r.limitTexts(expr, cells[text](values, count), nulls, failed)
	}
	for i := range failed {
		if failed[i] {
			r.markFailed(expr, v.Len()+i)
			nulls = setNull(nulls, i, count)
		}
	}
	l.read(v, values, count, nulls)
}

// limitTexts adds to the failed rows those for whose texts there is no room.
func (r *Result) limitTexts(expr int, texts []text, nulls, failed []bool) []bool {
	if r.used == nil {
		r.used = make([]int64, len(r.Columns))
	}
	for i := range texts {
		switch size := int64(texts[i].length); {
		case nulls != nil && nulls[i], failed != nil && failed[i]:
		case r.used[expr]+size > r.MostText:
			failed = setNull(failed, i, len(texts))
		default:
			r.used[expr] += size
		}
	}
	return failed
}
