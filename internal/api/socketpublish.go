package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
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

func servePublish(streams Streams) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		// Or the server would wait for the rest of a body that may never end.
		defer func() { _ = control.SetReadDeadline(time.Now()) }()
		stream, err := streams.Stream(r.URL.Query().Get("stream"))
		if err == nil {
			err = control.EnableFullDuplex()
		}
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		tell := func(line published) {
			// If the client has gone, reading its events fails too.
			_ = json.NewEncoder(w).Encode(line)
			_ = control.Flush()
		}
		tell(published{})
		tally, err := stream.Publish(r.Context(), r.Body, func(t ingest.Tally) { tell(published{Tally: t}) })
		last := published{Tally: tally, Done: true}
		if err != nil {
			last.Problem = problemOf(err)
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
	socket, err := dialSocket(ctx, c.conn.dir)
	if err != nil {
		return nil, c.conn.explain(ctx, err)
	}
	defer socket.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { socket.Close() })
	// If this fails, the answer says why.
	_, _ = fmt.Fprintf(socket, "POST %s?stream=%s HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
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
		if err := sendChunks(socket, input); err != nil {
			cancel(fault.New(fault.Failed, "cannot read the events: %v", err).Fix("Give them on standard input, from a file or a pipe."))
		}
	}()
	return readTallies(ctx, c.conn, resp.Body)
}

// sendChunks sends a request's body as it comes, with one write for each read, where package http would take
// three for each 32 KiB. Its error is the input's: a write fails only once the connection has, and the answer says why.
func sendChunks(socket net.Conn, input io.Reader) error {
	send := func(data []byte) bool {
		chunk := net.Buffers{fmt.Appendf(nil, "%x\r\n", len(data)), data, []byte("\r\n")}
		_, err := chunk.WriteTo(socket)
		return err == nil
	}
	for buffer := make([]byte, 128<<10); ; {
		n, err := input.Read(buffer)
		switch {
		case n > 0 && !send(buffer[:n]):
			return nil
		case errors.Is(err, io.EOF):
			send(nil)
			return nil
		case err != nil:
			return err
		}
	}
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
