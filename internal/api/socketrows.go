package api

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/edged/edged/internal/query"
)

// line is one line of an answer on the socket: any progress, the head, then the rows, and then
// the end or a failure. Without one of those two, the answer was cut short.
type line struct {
	Progress *query.Progress `json:"progress,omitempty"`

	Head    *Head     `json:"head,omitempty"`
	Row     []*string `json:"row,omitempty"`
	End     bool      `json:"end,omitempty"`
	Failure *problem  `json:"failure,omitempty"`
	// A continuous query has these too, and no end.
	Warning string `json:"warning,omitempty"`
	// Size is the length of a block of results that follows the line. Pause says that there are no more for now.
	Size  int  `json:"size,omitempty"`
	Pause bool `json:"pause,omitempty"`
	block []byte
}

func (l line) giveTo(out Rows) error {
	if l.Progress != nil {
		if receiver, ok := out.(ProgressRows); ok {
			receiver.Progress(*l.Progress)
		}
		return nil
	}
	if l.Head != nil {
		return out.Head(*l.Head)
	}
	return out.Row(l.Row)
}

// lineWriter is the [Rows] that a request on the socket writes to.
// Where it cannot return an error, the client has gone, and that ends the request.
type lineWriter struct {
	encoder  *json.Encoder
	buffer   *bufio.Writer
	response *http.ResponseController
}

func newLineWriter(w http.ResponseWriter) lineWriter {
	w.Header().Set("Content-Type", "application/jsonl")
	buffer := bufio.NewWriterSize(w, 64<<10)
	return lineWriter{json.NewEncoder(buffer), buffer, http.NewResponseController(w)}
}

func (w lineWriter) Head(head Head) error        { return w.encoder.Encode(line{Head: &head}) }
func (w lineWriter) Row(row []*string) error     { return w.encoder.Encode(line{Row: row}) }
func (w lineWriter) Progress(now query.Progress) { _ = w.sendNow(line{Progress: &now}) }

func (w lineWriter) sendNow(l line) error {
	if err := w.encoder.Encode(l); err != nil {
		return err
	}
	if _, err := w.buffer.Write(l.block); err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	return w.response.Flush()
}

// end writes the last line, for a query that ended with err.
func (w lineWriter) end(err error) {
	last := line{End: true}
	if err != nil {
		last = line{Failure: problemOf(err)}
	}
	_ = w.encoder.Encode(last)
	_ = w.buffer.Flush()
}

func serveRows(s Service) http.HandlerFunc {
	return withRequest(func(ctx context.Context, w http.ResponseWriter, req QueryRequest) {
		out := newLineWriter(w)
		out.end(s.Query(ctx, req, out))
	})
}

// readLine reads its block into a buffer, if that has room.
func readLine(from *bufio.Reader, buffer []byte) (l line, err error) {
	text, err := from.ReadBytes('\n')
	if err != nil {
		return l, err
	}
	if err := json.Unmarshal(text, &l); err != nil {
		return l, err
	}
	if l.Size < 0 || l.Size > maxBlockBytes {
		return l, errBadBlock
	}
	l.block = slices.Grow(buffer[:0], l.Size)[:l.Size]
	_, err = io.ReadFull(from, l.block)
	return l, err
}

// readLines makes a request, and calls take with each line before the last. A block is good only during that call.
func readLines[Req any](ctx context.Context, c *socketConn, path string, req Req, take func(line) error) error {
	r, err := c.open(ctx, http.MethodPost, path, req)
	if err != nil {
		return err
	}
	defer r.Close()
	lines := bufio.NewReaderSize(r, blockBytes)
	for l := (line{}); ; {
		l, err = readLine(lines, l.block)
		if err != nil {
			return c.explain(ctx, err)
		}
		switch {
		case l.End:
			return nil
		case l.Failure != nil:
			return l.Failure.err()
		}
		if err := take(l); err != nil {
			return err
		}
	}
}
