package ingest

import (
	"context"
	"strings"
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
)

const (
	// linger is the longest that an event waits for others to share its write, which spares an SD card.
	linger = time.Second
	// markSpacing is the least time between two writes that are made for a reader's watermark.
	markSpacing = 100 * time.Millisecond
	// A batch is written, and takes no more, once it has fullEvents or takes fullBytes of memory.
	fullEvents = 16384
	fullBytes  = 4 << 20
)

// batch is events that become durable together. The queue's lock guards it until it is done.
type batch struct {
	streamlog.Batch
	// watermark is as of after its events. It is set when the batch is taken for writing.
	watermark event.Watermark
	// began is the uptime at its first event or tag.
	began time.Duration
	// bytes is no less than about how much memory it holds.
	bytes int
	// texts has the latest of its events' own.
	texts strings.Builder
	// tagged has the index in Tags of each writer's.
	tagged map[string]int
	// An urgent batch is written at once. So is a full one, which also takes no more. A wanted one holds back a watermark that a reader waits for.
	urgent, full, wanted bool

	// done is closed once it is durable, or lost for the reason in err.
	done chan struct{}
	err  error
}

func newBatch(schema streamlog.Schema, first int64) *batch {
	return &batch{Batch: streamlog.Batch{Schema: schema, Rows: streamlog.NewRows(schema.Vectors(), first)}, done: make(chan struct{})}
}

func (b *batch) count() int    { return b.Rows.Rows }
func (b *batch) isEmpty() bool { return b.count() == 0 && b.Tags == nil }

// copyText returns a copy that shares an allocation with others, of up to 64 KiB.
func (b *batch) copyText(text string) string {
	if b.texts.Cap()-b.texts.Len() < len(text) {
		size := max(min(2*b.texts.Cap(), 64<<10), len(text))
		b.texts.Reset()
		b.texts.Grow(size)
	}
	b.texts.WriteString(text)
	return b.texts.String()[b.texts.Len()-len(text):]
}

// tag adds a tagging, in place of the writer's last.
func (b *batch) tag(t streamlog.Tagging) {
	if i, found := b.tagged[t.Writer]; found {
		b.bytes += len(t.Tag.Data) - len(b.Tags[i].Tag.Data)
		b.Tags[i] = t
		return
	}
	if b.tagged == nil {
		b.tagged = map[string]int{}
	}
	b.tagged[t.Writer], b.Tags = len(b.Tags), append(b.Tags, t)
	b.bytes += len(t.Writer) + len(t.Tag.Data)
}

// finish lets go of the events, since senders keep their last batch for long.
func (b *batch) finish(err error) {
	b.Batch, b.tagged, b.err = streamlog.Batch{}, nil, err
	b.texts.Reset()
	close(b.done)
}

// Done and Err make it an mqtt.Receipt.
func (b *batch) Done() <-chan struct{} { return b.done }
func (b *batch) Err() error            { return b.err }

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
