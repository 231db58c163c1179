//go:build cgo

package direct

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/vector"
)

// Conn is a connection, used past its driver.
type Conn struct{ raw duckdb.Connection }

// Of returns the connection behind one of the driver's, which must stay open and idle while this is used.
func Of(conn *sql.Conn) (c Conn, err error) {
	// The driver has no way to ask for it.
	err = conn.Raw(func(driverConn any) error {
		field := reflect.ValueOf(driverConn).Elem().FieldByName("conn")
		if !field.IsValid() || field.Type() != reflect.TypeFor[duckdb.Connection]() {
			return errors.New("this version of DuckDB's driver hides its connection")
		}
		c.raw.Ptr = field.FieldByName("Ptr").UnsafePointer()
		return nil
	})
	return c, err
}

// query is a prepared one whose result streams.
type query struct {
	prepared duckdb.PreparedStatement
	result   duckdb.Result
	running  bool
}

func (c Conn) prepare(text string) (*query, error) {
	q := &query{}
	if duckdb.Prepare(c.raw, text, &q.prepared) != duckdb.StateSuccess {
		defer q.close()
		return nil, errors.New(duckdb.PrepareError(q.prepared))
	}
	return q, nil
}

// next works out the next chunk on the caller's thread, and lends it to use. After the last, or an error, it starts again.
func (q *query) next(use func(duckdb.DataChunk)) (more bool, err error) {
	if !q.running {
		q.running = true
		if duckdb.ExecutePreparedStreaming(q.prepared, &q.result) != duckdb.StateSuccess {
			return false, q.stop()
		}
	}
	chunk := duckdb.FetchChunk(q.result)
	if chunk.Ptr == nil {
		return false, q.stop()
	}
	use(chunk)
	duckdb.DestroyDataChunk(&chunk)
	return true, nil
}

// stop returns the result's error, if it has one.
func (q *query) stop() (err error) {
	if !q.running {
		return nil
	}
	if message := duckdb.ResultError(&q.result); message != "" {
		err = errors.New(message)
	}
	duckdb.DestroyResult(&q.result)
	q.result, q.running = duckdb.Result{}, false
	return err
}

func (q *query) close() {
	_ = q.stop() // next has returned any error that came before it was abandoned
	duckdb.DestroyPrepare(&q.prepared)
}

// Read calls each for the rows of a query, which must have exactly the given types. It may keep the batches.
func (c Conn) Read(text string, types []vector.Type, each func(vector.Batch) error) error {
	layouts, err := layoutsOf(types)
	if err != nil {
		return err
	}
	q, err := c.prepare(text)
	if err != nil {
		return err
	}
	defer q.close()
	if width := duckdb.PreparedStatementColumnCount(q.prepared); int(width) != len(types) {
		return fmt.Errorf("a query has %d columns where %d are expected", width, len(types))
	}
	for {
		batch := vector.NewBatch(types)
		more, err := q.next(func(chunk duckdb.DataChunk) {
			batch.Rows = int(duckdb.DataChunkGetSize(chunk))
			for i, l := range layouts {
				from := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
				l.read(&batch.Columns[i], from, batch.Rows, nullsOf(from, batch.Rows))
			}
		})
		if !more {
			return err
		}
		if err := each(batch); err != nil {
			return err
		}
	}
}
