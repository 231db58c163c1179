package output

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// noticeEvery is the least time between two warnings of one kind about windows.
const noticeEvery = 5 * time.Second

// WatchPrinter prints the results of a continuous query as they come. JSON marks those that are
// revised, partial or retracted, and in other formats warnings tell of them.
type WatchPrinter struct {
	*RowPrinter
	json *sink.JSON
	// group is the last that was told of.
	group                       plan.Group
	revised, partial, retracted notice
}

// NewWatchPrinter returns one that prints warnings to stderr.
func NewWatchPrinter(stdout, stderr io.Writer, format render.Format) *WatchPrinter {
	return &WatchPrinter{RowPrinter: NewRowPrinter(stdout, stderr, format)}
}

// Head implements [api.Rows].
func (p *WatchPrinter) Head(head api.Head) error {
	p.json = sink.NewJSON(head.Rendered())
	p.begin(head.Warnings, p.json.Columns())
	return nil
}

// Result implements [api.RevisableResults].
func (p *WatchPrinter) Result(r plan.Result) error {
	if r.Row != nil {
		p.count++
	}
	if p.format == render.JSON || p.format == render.JSONLines {
		return p.rows.WriteWith(r.Row, p.json.Marks(r))
	}
	if sink.IsMarked(r) {
		p.note(r)
	}
	return p.rows.WriteWith(r.Row, nil)
}

// note has the next flush tell of a result's group, unless the last result had the same.
func (p *WatchPrinter) note(r plan.Result) {
	g := r.Group
	if g.ID == p.group.ID && g.Revision == p.group.Revision && slices.Equal(g.Partial, p.group.Partial) && r.Row != nil {
		return
	}
	p.group = *g
	switch {
	case r.Row == nil:
		p.retracted.add(func() string { return p.subject(r) + " has no rows after all, so disregard those that it had" })
	case g.Revision > 0:
		p.revised.add(func() string {
			return p.subject(r) + " is revised, so its new rows replace the earlier ones; --format jsonl marks them, and --final never revises"
		})
	}
	if len(g.Partial) > 0 {
		p.partial.add(func() string {
			return p.subject(r) + " is partial, as it lacks events of " + strings.Join(g.Partial, ", ")
		})
	}
}

// subject names a result's window, as far as it shows that.
func (p *WatchPrinter) subject(r plan.Result) string {
	for _, bound := range [][2]string{{"window_end", "ends"}, {"window_start", "starts"}} {
		var value *string
		if i := slices.IndexFunc(r.Group.Bounds, func(f plan.Field) bool { return f.Name == bound[0] }); i >= 0 {
			value = r.Group.Bounds[i].Value
		} else if i := slices.IndexFunc(p.json.Columns(), func(c render.Column) bool { return c.Name == bound[0] }); i >= 0 && r.Row != nil {
			value = r.Row[i]
		}
		if value != nil {
			return fmt.Sprintf("the window that %s at %s", bound[1], *value)
		}
	}
	return "a result"
}

// Warn prints a warning that comes while the query runs.
func (p *WatchPrinter) Warn(warning string) { Warn(p.stderr, warning) }

// Flush prints the rows so far.
func (p *WatchPrinter) Flush() error {
	err := p.rows.Flush()
	p.tell(noticeEvery)
	return err
}

// End takes the watch's error. Ctrl-C is how one is meant to end.
func (p *WatchPrinter) End(ctx context.Context, err error) error {
	if ctx.Err() != nil && p.rows != nil {
		err = nil
	}
	err = p.Finish(err)
	p.tell(0)
	return err
}

func (p *WatchPrinter) tell(gap time.Duration) {
	for _, n := range []*notice{&p.revised, &p.retracted, &p.partial} {
		if n.count > 0 && time.Since(n.told) >= gap {
			p.Warn(n.take())
		}
	}
}

// notice gathers warnings of one kind, of which only the first is worded.
type notice struct {
	first string
	count int
	told  time.Time
}

func (n *notice) add(word func() string) {
	if n.count == 0 {
		n.first = word()
	}
	n.count++
}

func (n *notice) take() string {
	warning := n.first
	if n.count > 1 {
		warning += fmt.Sprintf(" (and %d more like it)", n.count-1)
	}
	*n = notice{told: time.Now()}
	return warning
}
