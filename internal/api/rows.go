package api

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/query"
)

// Head comes before an answer's rows.
type Head struct {
	Columns []Column `json:"columns"`
	// Warnings must be shown beside the rows.
	Warnings []string `json:"warnings,omitempty"`
	// Count is the number of rows to come, except for a continuous query.
	Count int64 `json:"count"`
	// Plan is set if it was asked for.
	Plan *Plan `json:"plan,omitempty"`
}

// Rendered returns the columns as they are printed.
func (h Head) Rendered() []render.Column {
	columns := make([]render.Column, len(h.Columns))
	for i, c := range h.Columns {
		columns[i] = render.Column{Name: c.Name, Kind: render.KindOf(c.Type)}
	}
	return columns
}

// Rows receives an answer. An error from either method ends the query.
type Rows interface {
	Head(head Head) error
	// Row has each value as DuckDB prints it, and nil for NULL.
	Row(row []*string) error
}

// Follower is [Rows] that can be told of a long query's progress. No call overlaps another, or follows the head.
type Follower interface {
	Rows
	Progress(now query.Progress)
}

// follow tells out of a query's progress until stop is called, if that is wanted. A token's
// bearer is told none, since the counts are data and would leave the cluster with no record.
func follow(asked *query.Request, req QueryRequest, out Rows) (stop func()) {
	follower, ok := out.(Follower)
	if !ok || !req.Progress || !asked.Bearer.IsOwner() {
		return func() {}
	}
	asked.Tracker = new(query.Tracker)
	return asked.Tracker.Every(follower.Progress)
}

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
	Pause   bool   `json:"pause,omitempty"`
}

type lineWriter struct{ *json.Encoder }

func (w lineWriter) Head(head Head) error    { return w.Encode(line{Head: &head}) }
func (w lineWriter) Row(row []*string) error { return w.Encode(line{Row: row}) }

// Progress implements [Follower]. A client that has gone ends the request.
func (w resultWriter) Progress(now query.Progress) { _ = w.send(line{Progress: &now}) }

func serveRows(s Service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := readRequest[QueryRequest](w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		buffered := bufio.NewWriterSize(w, 64<<10)
		out := resultWriter{lineWriter{json.NewEncoder(buffered)}, buffered, http.NewResponseController(w)}
		last := line{End: true}
		if err := s.Query(r.Context(), req, out); err != nil {
			last = line{Failure: new(problem(*fault.From(err)))}
		}
		// If these fail the client has gone, and there is nobody to tell.
		_ = out.Encode(last)
		_ = buffered.Flush()
	}
}

// Query implements [Service].
func (c *Client) Query(ctx context.Context, req QueryRequest, out Rows) error {
	return readLines(ctx, c, queryPath, req, func(l line) error { return l.giveTo(out) })
}

func (l line) giveTo(out Rows) error {
	if l.Progress != nil {
		if follower, ok := out.(Follower); ok {
			follower.Progress(*l.Progress)
		}
		return nil
	}
	if l.Head != nil {
		return out.Head(*l.Head)
	}
	return out.Row(l.Row)
}

// readLines makes a request, and calls take with each line before the last.
func readLines[Req any](ctx context.Context, c *Client, path string, req Req, take func(line) error) error {
	r, err := c.open(ctx, http.MethodPost, path, req)
	if err != nil {
		return err
	}
	defer r.Close()
	for dec := json.NewDecoder(r); err == nil; {
		var l line
		switch err = dec.Decode(&l); {
		case err != nil:
			return c.explain(ctx, err)
		case l.End:
			return nil
		case l.Failure != nil:
			return new(fault.Error(*l.Failure))
		default:
			err = take(l)
		}
	}
	return err
}
