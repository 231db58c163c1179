package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/edged/edged/internal/base/spool"
)

// Run writes a fragment's output as it is made, and returns its rows. An error's
// text may quote the inputs' values.
//
// A fragment that runs out of memory is run again alone, on fewer threads and with its shards
// gathered. If some of its output is written by then, the error is ErrCrowded instead, and
// the caller can start afresh with Alone set.
func (e *Engine) Run(ctx context.Context, c Checked, into io.Writer) (rows int64, err error) {
	out := &trackedWriter{Writer: into}
	work := func() (err error) {
		rows, err = e.run(ctx, c, out)
		return err
	}
	if !c.fragment.Alone {
		err = e.budget.shared(ctx, work)
		if !errors.Is(err, ErrCrowded) && !errors.Is(err, ErrMemory) {
			return rows, err
		}
	}
	// Even a fragment that had the node to itself may fit once its shards are gathered.
	gathered, gatherErr := e.gather(ctx, c)
	switch {
	case gatherErr != nil:
		return 0, gatherErr
	case errors.Is(err, ErrMemory) && gathered.fragment.SQL == c.fragment.SQL:
		return 0, err
	case out.written:
		return 0, ErrCrowded
	}
	c = gathered
	err = e.budget.alone(ctx, work)
	return rows, err
}

// Make returns a fragment's whole output. The caller must close its data.
func (e *Engine) Make(ctx context.Context, f Fragment) (*Piece, error) {
	checked, err := e.Check(ctx, f)
	if err != nil {
		return nil, err
	}
	data, err := e.Spool.New()
	if err != nil {
		return nil, err
	}
	rows, err := e.Run(ctx, checked, data)
	if err == nil {
		return &Piece{Columns: checked.columns, Encoding: f.Encoding, Rows: rows, Data: data}, nil
	}
	data.Close()
	if errors.Is(err, ErrCrowded) {
		f.Alone = true
		return e.Make(ctx, f)
	}
	return nil, err
}

// trackedWriter knows whether it has been written to.
type trackedWriter struct {
	io.Writer
	written bool
}

func (t *trackedWriter) Write(p []byte) (int, error) {
	t.written = true
	return t.Writer.Write(p)
}

func (e *Engine) run(ctx context.Context, c Checked, into io.Writer) (rows int64, err error) {
	e.spill.adjust(ctx)
	s, err := e.sessions.take(ctx)
	if err != nil {
		return 0, err
	}
	defer e.sessions.give(s)
	f := c.fragment
	if err := s.set(ctx, f.Clock, c.readsTime); err != nil {
		return 0, err
	}
	query, options := c.statement()
	err = f.Encoding.through(into, func(w io.Writer) (err error) {
		rows, err = s.copy(ctx, query, options, w)
		return err
	})
	return rows, err
}

// statement returns the query and the options with which COPY writes the output.
func (c Checked) statement() (query, options string) {
	f := c.fragment
	query, options = f.Encoding.encoded(f.query(), c.columns), copyOptions[f.Encoding]
	if !f.Long {
		return query, options
	}
	width := 1
	if !f.Encoding.IsText() {
		width, options = len(c.columns), options+", ROW_GROUP_SIZE 32768"
	}
	// DuckDB buffers whole batches, to keep their order among threads, only if every source
	// numbers its batches. This empty one does not, so one thread writes rows as they come.
	return "(" + query + ") UNION ALL SELECT " + strings.Repeat("NULL, ", width) + "FROM unnest([])", options
}

// copy writes a query's rows through a pipe. The driver would hold them all in
// memory, and a file could not start in memory and move to disk.
func (s *session) copy(ctx context.Context, query, format string, into io.Writer) (rows int64, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if _, err := io.Copy(into, r); err != nil {
			cancel(err)
			_, _ = io.Copy(io.Discard, r) // DuckDB cannot stop while its write is blocked
		}
	}()
	result, err := s.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO '%s' (FORMAT %s, USE_TMP_FILE false)", query, spool.PathOf(w), format))
	w.Close()
	<-drained
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}
