package web

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

func serveWatch(c *call) (err error) {
	req := api.WatchRequest{SQL: c.options.Get("sql"), FromStart: c.choice("from", "now", "start") == "start", AllowPartial: c.flag("allow_partial")}
	out := &events{call: c, grid: c.choice("format", "json", gridFormat) == gridFormat}
	if err = c.wrong; c.request.Method == http.MethodPost {
		req.SQL, err = c.sql()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(c.context())
	var beating sync.WaitGroup
	beating.Go(func() { out.beat(ctx) })
	err = c.session.Watch(ctx, req, out)
	cancel()
	if beating.Wait(); out.buffer == nil {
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

func (e *events) Row(row []*string) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.line.Reset(); e.grid {
		err = json.NewEncoder(&e.line).Encode(row)
	} else if err = e.objects.Write(row); err == nil {
		err = e.objects.Flush()
	}
	if err == nil {
		_, err = fmt.Fprintf(e.buffer, "data: %s\n", e.line.Bytes())
	}
	return err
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

// beat sends a comment now and then, so that proxies keep the connection and a dead client is found.
func (e *events) beat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.timeout / 4):
		}
		e.mu.Lock()
		if e.buffer != nil {
			_, _ = e.buffer.WriteString(":\n\n")
			_ = e.flush()
		}
		e.mu.Unlock()
	}
}
