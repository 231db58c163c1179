package stream

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/privacy"
)

const (
	// appendBytes is about the most that is appended to a stream at once.
	appendBytes = 1 << 20
	// redialAfter is the pause between tries at a broker.
	redialAfter = 2 * time.Second
)

// sink is where a query's results and news go. The query waits for it.
type sink interface {
	// admit reports whether it can take results with the columns and the provenance.
	admit(columns []catalog.Column, provenance exchange.Provenance) error
	put(ctx context.Context, results []result, provenance exchange.Provenance) error
	warn(warning string)
	// stalled says why no result can be given for now.
	stalled(why string)
	// rest is called whenever the runner could be stored.
	rest(r *runner, o outlook) error
}

// Output receives what a terminal watches. An error ends the query.
type Output interface {
	Head(columns []catalog.Column) error
	Rows(rows []cql.Row) error
	Warn(warning string)
}

// lateEvery is the least time between two warnings of late events.
const lateEvery = 5 * time.Second

// terminal is a sink that acts as this node: its owner, or a token's bearer.
type terminal struct {
	out  Output
	door *exchange.Door
	pass exchange.Pass
	late int64
	told time.Time
}

func (*terminal) admit([]catalog.Column, exchange.Provenance) error { return nil }
func (t *terminal) warn(warning string)                             { t.out.Warn(warning) }
func (*terminal) stalled(string)                                    {}

func (t *terminal) put(_ context.Context, results []result, provenance exchange.Provenance) error {
	rows, size := make([]cql.Row, len(results)), 0
	for i, r := range results {
		rows[i] = r.row
		for _, value := range r.row {
			if value != nil {
				size += len(*value)
			}
		}
	}
	if err := t.door.Deliver(t.pass, provenance, "result", int64(len(rows)), int64(size)); err != nil {
		return err
	}
	return t.out.Rows(rows)
}

func (t *terminal) rest(r *runner, _ outlook) error {
	if r.Late > t.late && time.Since(t.told) >= lateEvery {
		t.late, t.told = r.Late, time.Now()
		t.warn(fmt.Sprintf("late events are left out of the results, %d so far; a longer lateness for their stream would wait for them", r.Late))
	}
	return nil
}

// Destination is where a standing query writes: a stream of its node, or a broker's topic. It is stored.
type Destination struct {
	Stream string
	Broker mqtt.Broker
	Topic  string
	// Level and Allow are the label that the topic is declared to have.
	Level privacy.Level
	Allow privacy.List
}

func (d Destination) String() string {
	if d.Stream != "" {
		return "stream " + d.Stream
	}
	return fmt.Sprintf("topic %s at %s", d.Topic, d.Broker.URL)
}

// encode returns each result as a JSON object.
func encode(columns []catalog.Column, results []result) (objects [][]byte, size int64) {
	shown := make([]render.Column, len(columns))
	for i, c := range columns {
		shown[i] = render.Column{Name: c.Name, Kind: render.KindOf(c.Type)}
	}
	rows := make([]render.Row, len(results))
	for i, r := range results {
		rows[i] = r.row
	}
	var text bytes.Buffer
	_ = render.All(&text, render.JSONLines, shown, rows) // a buffer takes every write
	return bytes.Split(bytes.TrimSuffix(text.Bytes(), []byte("\n")), []byte("\n")), int64(text.Len())
}

func (w *standing) outlet() (exchange.Outlet, error) {
	d := w.Destination
	if d.Stream == "" {
		return exchange.Outlet{
			Name: d.String(), Label: privacy.NewLabel(d.Level, w.name(), d.Allow), Outside: true,
			Remedy: "If all who can read the topic may have that, say so with --level and --allow. Otherwise leave the labelled columns out.",
		}, nil
	}
	target := w.Streams.Get(d.Stream)
	if target == nil {
		return exchange.Outlet{}, fault.New(fault.Invalid, "node %s has no stream %s", w.name(), d.Stream).
			Fix("Add this to its edged.toml, and run `edged reload`:\n  [streams.%q]\n  %s", d.Stream, schemaFor(w.columns))
	}
	return exchange.Outlet{
		Name: d.String(), Label: target.Policy().Label,
		Remedy: fmt.Sprintf("Give it that label under [streams.%s], or leave the labelled columns out.", d.Stream),
	}, nil
}

func schemaFor(columns []catalog.Column) string {
	var fields []string
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf("%q = %q", c.Name, c.Type))
	}
	return "schema = { " + strings.Join(fields, ", ") + " }"
}

func (w *standing) admit(columns []catalog.Column, provenance exchange.Provenance) error {
	w.columns = columns
	outlet, err := w.outlet()
	if err != nil {
		return err
	}
	if target := w.Streams.Get(w.Stream); target != nil {
		shard := target.Shard()
		for i, c := range columns {
			if catalog.Find(shard.Columns, c.Name) < 0 || catalog.Find(columns, c.Name) != i {
				return fault.New(fault.Invalid, "stream %s has no column of its own for the results' %q", w.Stream, c.Name).
					Fix("Name the results' columns with AS, or give the stream this: %s", schemaFor(columns))
			}
		}
		if shard.Time != "" && catalog.Find(columns, shard.Time) < 0 {
			return fault.New(fault.Invalid, "the results have no column %q, which is the time of stream %s", shard.Time, w.Stream).Fix("Select one, such as window_end AS %s.", shard.Time)
		}
	}
	return w.Door.Covers(outlet, provenance)
}

func (w *standing) put(ctx context.Context, results []result, provenance exchange.Provenance) error {
	// What a stream already has, from before a restart, is counted off and dropped.
	tags := make([]ingest.Tag, len(results))
	for i, r := range results {
		if r.at != w.reached.At {
			w.reached = ingest.Tag{At: r.at}
		}
		w.reached.Rows++
		tags[i] = w.reached
	}
	first := slices.IndexFunc(tags, func(t ingest.Tag) bool { return t.At > w.written.At || t.At == w.written.At && t.Rows > w.written.Rows })
	if first < 0 {
		return nil
	}
	outlet, err := w.outlet()
	if err != nil {
		return err
	}
	objects, size := encode(w.columns, results[first:])
	return w.Door.Write(w.Door.Issue(), outlet, provenance, int64(len(objects)), size, func() error {
		if w.Stream == "" {
			return w.publish(ctx, objects)
		}
		return w.append(ctx, objects, tags[first:])
	})
}

func (w *standing) append(ctx context.Context, objects [][]byte, tags []ingest.Tag) error {
	target, err := w.local(w.Stream)
	for from, size, i := 0, 0, 0; err == nil && i < len(objects); i++ {
		if size += len(objects[i]); size >= appendBytes || i == len(objects)-1 {
			err = target.Append(ctx, objects[from:i+1], w.ID, tags[i])
			from, size = i+1, 0
		}
	}
	return err
}

// publish tries until the broker has acknowledged all. The sources' logs hold what comes meanwhile.
func (w *standing) publish(ctx context.Context, objects [][]byte) (err error) {
	for {
		if w.publisher == nil {
			w.publisher, err = mqtt.Dial(ctx, w.Broker, "edged-"+w.ID)
		}
		if w.publisher != nil {
			if err = w.publisher.Publish(ctx, w.Topic, objects); err == nil {
				return nil
			}
			w.hangUp()
		}
		if w.stalled(fault.From(err).Cause); !sleep(ctx, redialAfter) {
			return context.Cause(ctx)
		}
	}
}

func (w *standing) hangUp() {
	if w.publisher != nil {
		w.publisher.Close()
		w.publisher = nil
	}
}
