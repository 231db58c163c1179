package api

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/privacy"
)

// Watches is the part of a [Service] that runs continuous queries.
type Watches interface {
	// Watch gives out results until ctx ends or the query fails, so its error is never nil.
	Watch(ctx context.Context, req WatchRequest, out Results) error
	CreateWatch(ctx context.Context, req CreateWatchRequest) (stream.Status, error)
	ListWatches(ctx context.Context) ([]stream.Status, error)
	DropWatch(ctx context.Context, req DropWatchRequest) (stream.Status, error)
}

const (
	watchPath   = "/v1/results"
	watchesPath = "/v1/watches"
	dropPath    = "/v1/drops"
)

// WatchRequest is one continuous query.
type WatchRequest struct {
	SQL          string `json:"sql"`
	FromStart    bool   `json:"from_start,omitempty"`
	AllowPartial bool   `json:"allow_partial,omitempty"`
}

// CreateWatchRequest is a standing query. It has either a stream to write Into, or a broker and a topic.
type CreateWatchRequest struct {
	WatchRequest
	Name         string `json:"name"`
	Into         string `json:"into,omitempty"`
	MQTT         string `json:"mqtt,omitempty"`
	Topic        string `json:"topic,omitempty"`
	Username     string `json:"username,omitempty"`
	PasswordFile string `json:"password_file,omitempty"`
	CA           string `json:"ca,omitempty"`
	// Level and Allow are the topic's label.
	Level privacy.Level `json:"level,omitempty"`
	Allow privacy.List  `json:"allow,omitempty"`
}

// DropWatchRequest names the standing query to end.
type DropWatchRequest struct {
	Name string `json:"name"`
}

// Results receives those of a continuous query. Warnings may come before the head.
type Results interface {
	Rows
	Warn(warning string)
	// Flush says that there are no more for now.
	Flush() error
}

var errNoEngine = fault.New(fault.Invalid, "a continuous query needs an SQL engine where it is asked").Fix("Run the command on an arm64 or amd64 node.")

type output struct{ Results }

func (o output) Head(columns []catalog.Column) error {
	if err := o.Results.Head(Head{Columns: columnsOf(columns)}); err != nil {
		return err
	}
	return o.Flush()
}

func (o output) Rows(rows []cql.Row) error {
	for _, row := range rows {
		if err := o.Row(row); err != nil {
			return err
		}
	}
	return o.Flush()
}

// Watch implements [Watches].
func (d Data) Watch(ctx context.Context, req WatchRequest, out Results) error {
	if d.Continuous == nil {
		return errNoEngine
	}
	return d.handError(d.Continuous.Watch(ctx, stream.Request(req), d.bearer, output{out}))
}

// CreateWatch implements [Watches].
func (d Data) CreateWatch(ctx context.Context, req CreateWatchRequest) (stream.Status, error) {
	if d.Continuous == nil {
		return stream.Status{}, errNoEngine
	}
	broker := mqtt.Broker{URL: req.MQTT, Username: req.Username, PasswordFile: req.PasswordFile, CA: req.CA}
	return d.Continuous.Create(ctx, stream.Definition{
		Name: req.Name, Request: stream.Request(req.WatchRequest),
		Destination: stream.Destination{Stream: req.Into, Broker: broker, Topic: req.Topic, Level: req.Level, Allow: req.Allow},
	})
}

// ListWatches implements [Watches].
func (d Data) ListWatches(context.Context) ([]stream.Status, error) {
	if d.Continuous == nil {
		return nil, nil
	}
	return d.Continuous.List(), nil
}

// DropWatch implements [Watches].
func (d Data) DropWatch(_ context.Context, req DropWatchRequest) (stream.Status, error) {
	if d.Continuous == nil {
		return stream.Status{}, errNoEngine
	}
	return d.Continuous.Drop(req.Name)
}

// resultWriter sends results in the lines of an answer.
type resultWriter struct {
	lineWriter
	buffer   *bufio.Writer
	response *http.ResponseController
}

func (w resultWriter) send(l line) error {
	if err := w.Encode(l); err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	return w.response.Flush()
}

func (w resultWriter) Warn(warning string) { _ = w.send(line{Warning: warning}) } // a client that has gone ends the request
func (w resultWriter) Flush() error        { return w.send(line{Pause: true}) }

func serveWatch(s Watches) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := readRequest[WatchRequest](w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		buffer := bufio.NewWriterSize(w, 64<<10)
		out := resultWriter{lineWriter{json.NewEncoder(buffer)}, buffer, http.NewResponseController(w)}
		err = s.Watch(r.Context(), req, out)
		_ = out.send(line{Failure: new(problem(*fault.From(err)))}) // if this fails there is nobody to tell
	}
}

// Watch implements [Watches].
func (c *Client) Watch(ctx context.Context, req WatchRequest, out Results) error {
	return readLines(ctx, c, watchPath, req, func(l line) error {
		switch {
		case l.Warning != "":
			out.Warn(l.Warning)
			return nil
		case l.Pause:
			return out.Flush()
		}
		return l.giveTo(out)
	})
}

// CreateWatch implements [Watches]. It takes as long as trying the query does.
func (c *Client) CreateWatch(ctx context.Context, req CreateWatchRequest) (stream.Status, error) {
	return await[stream.Status](ctx, c, http.MethodPost, watchesPath, req)
}

// ListWatches implements [Watches].
func (c *Client) ListWatches(ctx context.Context) ([]stream.Status, error) {
	return call[[]stream.Status](ctx, c, http.MethodGet, watchesPath, nil)
}

// DropWatch implements [Watches].
func (c *Client) DropWatch(ctx context.Context, req DropWatchRequest) (stream.Status, error) {
	return call[stream.Status](ctx, c, http.MethodPost, dropPath, req)
}
