package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/ingest"
)

// Streams is the part of a node's [Service] that takes events.
type Streams interface {
	// Stream returns one of this node's own, or says why there is none.
	Stream(name string) (*ingest.Stream, error)
}

const eventsPath = "/v1/events"

// published is a line of the answer, which begins while the events still come. The last is Done.
type published struct {
	ingest.Tally
	Done    bool     `json:"done,omitempty"`
	Problem *problem `json:"problem,omitempty"`
}

func servePublish(feeds Streams) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		// Or the server would wait for the rest of a body that may never end.
		defer func() { _ = control.SetReadDeadline(time.Now()) }()
		stream, err := feeds.Stream(r.URL.Query().Get("stream"))
		if err == nil {
			err = control.EnableFullDuplex()
		}
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		// If the client has gone, reading its events fails too.
		tell := func(line published) { _, _ = json.NewEncoder(w).Encode(line), control.Flush() }
		tell(published{})
		last := published{Done: true}
		if last.Tally, err = stream.Publish(r.Context(), r.Body, func(t ingest.Tally) { tell(published{Tally: t}) }); err != nil {
			last.Problem = new(problem(*fault.From(err)))
		}
		tell(last)
	}
}

// ErrUncertain is in the chain of a Publish's error if more may have been stored than its tally says.
var ErrUncertain = errors.New("more may have been stored")

// Publish appends JSON Lines to one of the node's streams, and returns once they are durable.
// The tally is nil if the daemon took none. A read of input may still be under way after an error.
func (c *Client) Publish(ctx context.Context, stream string, input io.Reader) (*ingest.Tally, error) {
	// Not http.Client, which waits for a blocked read of the body before it reports a lost connection.
	conn, err := dialSocket(ctx, c.dir)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { conn.Close() })
	body, feed := io.Pipe()
	defer feed.CloseWithError(io.ErrUnexpectedEOF)
	req, err := http.NewRequest(http.MethodPost, "http://edged"+eventsPath+"?stream="+url.QueryEscape(stream), body)
	if err != nil {
		return nil, err
	}
	req.Close = true
	go func() { _ = req.Write(conn) }() // the answer says what went wrong

	silent := time.AfterFunc(replyTimeout, func() { cancel(c.silent()) })
	resp, err := http.ReadResponse(bufio.NewReader(conn), req)
	if silent.Stop(); err != nil {
		return nil, c.explain(ctx, err)
	} else if resp.StatusCode != http.StatusOK {
		return nil, refusalIn(resp)
	}
	go func() {
		// A write fails only once the connection has, and the answer says why.
		if _, err := io.Copy(feed, input); err == nil {
			feed.Close()
		} else if !errors.Is(err, io.ErrClosedPipe) {
			cancel(fault.New(fault.Failed, "cannot read the events: %v", err).Fix("Give them on standard input, from a file or a pipe."))
		}
	}()
	var tally ingest.Tally
	for dec := json.NewDecoder(resp.Body); ; {
		var line published
		if err := dec.Decode(&line); err != nil {
			return &tally, errors.Join(c.explain(ctx, io.ErrUnexpectedEOF), ErrUncertain)
		}
		if tally = line.Tally; line.Problem != nil {
			return &tally, new(fault.Error(*line.Problem))
		} else if line.Done {
			return &tally, nil
		}
	}
}
