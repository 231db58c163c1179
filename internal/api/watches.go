package api

import (
	"context"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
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

// WatchRequest is one continuous query.
type WatchRequest struct {
	SQL          string `json:"sql"`
	FromStart    bool   `json:"from_start,omitempty"`
	AllowPartial bool   `json:"allow_partial,omitempty"`
	// Final waits for every source, and never revises a result.
	Final bool `json:"final,omitempty"`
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
	// Replace lets it take the place of the one that has its name.
	Replace bool `json:"replace,omitempty"`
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

// RevisableResults is [Results] that can be told which rows are revised, partial or retracted.
type RevisableResults interface {
	Results
	// Result is called in place of Row, and must keep neither the row nor its texts.
	Result(result plan.Result) error
}

// give gives out a result, or only its row if that is all that out takes.
func give(out Results, result plan.Result) error {
	if receiver, ok := out.(RevisableResults); ok {
		return receiver.Result(result)
	}
	if result.Row == nil {
		return nil
	}
	return out.Row(result.Row)
}

var errNoEngine = fault.New(fault.Invalid, "a continuous query needs an SQL engine where it is asked").Fix("Run the command on an arm64 or amd64 node.")

// output is the [sink.Output] of a watch.
type output struct{ to Results }

func (o output) Warn(warning string) { o.to.Warn(warning) }

func (o output) Head(columns []catalog.Column) error {
	if err := o.to.Head(Head{Columns: columnsOf(columns)}); err != nil {
		return err
	}
	return o.to.Flush()
}

func (o output) Results(results []plan.Result) error {
	for _, result := range results {
		if err := give(o.to, result); err != nil {
			return err
		}
	}
	return o.to.Flush()
}

// Watch implements [Watches].
func (d Data) Watch(ctx context.Context, req WatchRequest, out Results) error {
	if d.Continuous == nil {
		return errNoEngine
	}
	return d.deliverError(d.Continuous.Watch(ctx, stream.Request(req), d.bearer, output{out}))
}

// CreateWatch implements [Watches].
func (d Data) CreateWatch(ctx context.Context, req CreateWatchRequest) (stream.Status, error) {
	if d.Continuous == nil {
		return stream.Status{}, errNoEngine
	}
	broker := mqtt.Broker{URL: req.MQTT, Username: req.Username, PasswordFile: req.PasswordFile, CA: req.CA}
	return d.Continuous.Create(ctx, stream.Definition{
		Name: req.Name, Request: stream.Request(req.WatchRequest), Replace: req.Replace,
		Destination: sink.Destination{Stream: req.Into, Broker: broker, Topic: req.Topic, Level: req.Level, Allow: req.Allow},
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
