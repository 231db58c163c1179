package web

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/base/render"
)

// heartbeatsPerTimeout gives a comment every 15 s, which keeps a proxy's connection open and finds a dead client.
const heartbeatsPerTimeout = 4

func serveWatch(c *call) (err error) {
	req := api.WatchRequest{SQL: c.options.Get("sql"), FromStart: c.choice("from", "now", "start") == "start", AllowPartial: c.flag("allow_partial")}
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
	buffer *bufio.Writer
	early  []string
	// objects prints each row into line.
	objects *render.Writer
	line    bytes.Buffer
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
	e.buffer, e.objects = bufio.NewWriter(e.call), render.NewWriter(&e.line, render.JSONLines, head.Rendered())
	sendEvent(e, "columns", head.Columns)
	for _, warning := range e.early {
		sendEvent(e, "warning", warning)
	}
	return nil
}

func (e *events) Row(row []*string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.printLine(row); err != nil {
		return err
	}
	_, err := fmt.Fprintf(e.buffer, "data: %s\n", e.line.Bytes())
	return err
}

func (e *events) printLine(row []*string) error {
	e.line.Reset()
	if e.grid {
		return json.NewEncoder(&e.line).Encode(row)
	}
	if err := e.objects.Write(row); err != nil {
		return err
	}
	return e.objects.Flush()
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
