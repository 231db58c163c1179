package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/ingest"
)

// published is a line of the answer, which begins while the events still come. The last is Done.
type published struct {
	ingest.Tally
	Done    bool     `json:"done,omitempty"`
	Problem *problem `json:"problem,omitempty"`
}

// servePublish takes the connection over, so that the events need no framing and the kernel can send them straight from a file.
func servePublish(streams Streams) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		stream, err := streams.Stream(r.URL.Query().Get("stream"))
		var conn net.Conn
		if err == nil {
			// The client sends nothing more until it has the answer's head.
			conn, _, err = http.NewResponseController(w).Hijack()
		}
		if err != nil {
			writeError(w, err)
			return
		}
		defer conn.Close()
		ctx := r.Context()
		defer context.AfterFunc(ctx, func() {
			_, _ = conn.SetReadDeadline(time.Now()), conn.SetWriteDeadline(time.Now().Add(replyTimeout))
		})()
		// If the client has gone, reading its events fails too.
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: application/jsonl\r\nConnection: close\r\n\r\n")
		tell := func(line published) { _ = json.NewEncoder(conn).Encode(line) }
		tally, err := stream.Publish(ctx, halfClosed{conn}, func(t ingest.Tally) { tell(published{Tally: t}) })
		last := published{Tally: tally, Done: true}
		if err != nil {
			last.Problem = problemOf(cmp.Or(context.Cause(ctx), err))
		}
		tell(last)
	}
}

// halfClosed reads until a client closes its own half. If it has closed both, it was cut off, perhaps within a line.
type halfClosed struct{ net.Conn }

func (c halfClosed) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		if _, gone := c.Write([]byte("\n")); gone != nil {
			return n, io.ErrUnexpectedEOF
		}
	}
	return n, err
}

// ErrUncertain is in the chain of a Publish's error if more may have been stored than its tally says.
var ErrUncertain = errors.New("more may have been stored")

// Publish appends JSON Lines to one of the node's streams, and returns once they are durable.
// The tally is nil if the daemon took none. A read of input may still be under way after an error.
func (c *Client) Publish(ctx context.Context, stream string, input io.Reader) (*ingest.Tally, error) {
	// Not http.Client, which waits for a blocked read of the body before it reports a lost connection.
	socket, err := dialSocket(ctx, c.conn.dir)
	if err != nil {
		return nil, c.conn.explain(ctx, err)
	}
	defer socket.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { socket.Close() })
	// If this fails, the answer says why.
	_, _ = fmt.Fprintf(socket, "POST %s?stream=%s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n",
		eventsPath, url.QueryEscape(stream), strings.TrimPrefix(origin, "http://"))

	timeout := time.AfterFunc(replyTimeout, func() { cancel(c.conn.silent()) })
	resp, err := http.ReadResponse(bufio.NewReader(socket), nil)
	timeout.Stop()
	if err != nil {
		return nil, c.conn.explain(ctx, err)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, refusalIn(resp)
	}
	go func() {
		if err := send(socket, input); err != nil {
			cancel(fault.New(fault.Failed, "cannot read the events: %v", err).Fix("Give them on standard input, from a file or a pipe."))
		}
	}()
	return readTallies(ctx, c.conn, resp.Body)
}

// send sends all the events. Its error is the input's: a write fails only once the connection has, and the answer says why.
func send(socket net.Conn, input io.Reader) error {
	_, err := io.Copy(socket, input)
	if err == nil {
		_ = socket.(*net.UnixConn).CloseWrite()
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// readTallies returns the last tally of an answer, however that ends.
func readTallies(ctx context.Context, conn *socketConn, answer io.Reader) (*ingest.Tally, error) {
	lines := json.NewDecoder(answer)
	var tally ingest.Tally
	for {
		var line published
		if err := lines.Decode(&line); err != nil {
			return &tally, errors.Join(conn.explain(ctx, io.ErrUnexpectedEOF), ErrUncertain)
		}
		tally = line.Tally
		switch {
		case line.Problem != nil:
			return &tally, line.Problem.err()
		case line.Done:
			return &tally, nil
		}
	}
}
