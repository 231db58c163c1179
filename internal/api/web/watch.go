package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// heartbeatsPerTimeout gives a comment every 15 s, which keeps a proxy's connection open and finds a dead client.
const heartbeatsPerTimeout = 4

// eventBytes is the most that is held back while more results follow.
const eventBytes = 32 << 10

func serveWatch(c *call) (err error) {
	req := api.WatchRequest{SQL: c.options.Get("sql"), FromStart: c.choice("from", "now", "start") == "start", AllowPartial: c.flag("allow_partial"), Final: c.flag("final")}
	out := &events{call: c, grid: c.choice("format", "json", gridFormat) == gridFormat}
	if c.badOption != nil {
		return c.badOption
	}
	if c.request.Method == http.MethodPost {
		req.SQL, err = c.sql()
		if err != nil {
			return err
		}
	}
	stop := heartbeat.Policy{Interval: c.timeout / heartbeatsPerTimeout}.Send(c.context(), out.sendComment)
	err = c.session.Watch(c.context(), req, out)
	stop()
	if out.buffer == nil {
		return err
	}
	sendEvent(out, "error", problemOf(err))
	return out.Flush()
}

// events writes a continuous query as server-sent events. Its buffer keeps any error for the next flush.
type events struct {
	*call
	grid bool

	mu sync.Mutex
	// buffer is nil until the query has begun, so that a refusal has its status. Warnings wait in early.
	buffer  *bufio.Writer
	early   []string
	objects *sink.JSON
	// group is that of a grid's last row.
	group *plan.Group
}

// sendEvent relies on JSON's having no raw line break.
func sendEvent[T any](e *events, name string, value T) {
	data, _ := json.Marshal(value) // none of the types can fail
	fmt.Fprintf(e.buffer, "event: %s\ndata: %s\n\n", name, data)
}

func (e *events) Head(head api.Head) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Header().Set("Content-Type", "text/event-stream")
	e.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	e.buffer, e.objects = bufio.NewWriterSize(e.call, eventBytes), sink.NewJSON(head.Rendered())
	sendEvent(e, "columns", head.Columns)
	for _, warning := range e.early {
		sendEvent(e, "warning", warning)
	}
	return nil
}

func (e *events) Row(row []*string) error { return e.Result(plan.Result{Row: row}) }

func (e *events) Result(r plan.Result) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.grid {
		return e.sendGridRow(r)
	}
	_, err := e.buffer.Write(append(e.objects.Append(append(e.buffer.AvailableBuffer(), "data: "...), r), "\n\n"...))
	return err
}

// gridGroup says what the rows after it belong to, since a list of texts has no room for that.
type gridGroup struct {
	ID       string   `json:"id,omitempty"`
	Revision int64    `json:"revision"`
	Partial  []string `json:"partial"`
}

func (e *events) sendGridRow(r plan.Result) error {
	if r.Group != e.group {
		e.group = r.Group
		sendEvent(e, "group", gridGroupOf(r.Group))
	}
	if r.Row == nil {
		return nil
	}
	data, _ := json.Marshal(r.Row) // texts cannot fail
	_, err := fmt.Fprintf(e.buffer, "data: %s\n\n", data)
	return err
}

func gridGroupOf(g *plan.Group) *gridGroup {
	if g == nil {
		return nil
	}
	shown := &gridGroup{Revision: g.Revision, Partial: append([]string{}, g.Partial...)}
	if g.ID != 0 {
		shown.ID = strconv.FormatUint(g.ID, 16)
	}
	return shown
}

func (e *events) Warn(warning string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.buffer == nil {
		e.early = append(e.early, warning)
		return
	}
	sendEvent(e, "warning", warning)
	_ = e.flush() // a client that has gone ends the request
}

func (e *events) Flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.flush()
}

func (e *events) flush() error {
	if err := e.buffer.Flush(); err != nil {
		return err
	}
	return e.client.Flush()
}

func (e *events) sendComment() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.buffer != nil {
		_, _ = e.buffer.WriteString(":\n\n")
		_ = e.flush() // a client that has gone ends the request
	}
}
