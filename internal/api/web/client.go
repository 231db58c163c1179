package web

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// lingerTimeout is how long an unread body may go on arriving after the reply.
const lingerTimeout = time.Second

// client is a request's body and its reply. Either may take any time, so long as it makes progress.
// The errors of setting deadlines are dropped: they are those of a dead connection, which its next read or write reports.
type client struct {
	http.ResponseWriter
	control *http.ResponseController
	body    io.Reader
	timeout time.Duration
	// begun says that it is too late for an error's status.
	begun bool
	// inline says that an error's status goes in a header of a 200. A browser logs
	// any other as a fault of the page, which a refusal or a slip in SQL is not.
	inline bool

	mu sync.Mutex
	// unread says that some of the body may still come, and stopped that it is not to be waited for.
	unread, stopped bool
}

func newClient(w http.ResponseWriter, r *http.Request, timeout time.Duration) *client {
	return &client{
		ResponseWriter: w, control: http.NewResponseController(w), body: r.Body, timeout: timeout,
		inline: r.Header.Get("Edged-Errors") == "inline", unread: r.ContentLength != 0,
	}
}

func (c *client) Read(p []byte) (int, error) {
	c.mu.Lock()
	if c.unread && !c.stopped {
		_ = c.control.SetReadDeadline(time.Now().Add(c.timeout))
	}
	c.mu.Unlock()
	n, err := c.body.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, io.EOF):
		// From here net/http reads to see the client leave, and would take a timeout for that.
		c.unread = false
		_ = c.control.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = statusError{http.StatusRequestTimeout, fault.New(fault.Invalid, "the body stopped arriving").Fix("Send some of it at least every %v.", c.timeout)}
	case err != nil:
		err = fault.New(fault.Invalid, "the body was cut short: %v", err)
	}
	return n, err
}

// stopReading ends any wait for the body.
func (c *client) stopReading() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	if c.unread {
		_ = c.control.SetReadDeadline(time.Now())
	}
}

// begin keeps net/http from waiting for a body that nobody wants, and that may never end.
func (c *client) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.begun && c.unread {
		c.Header().Set("Connection", "close")
	}
	c.begun = true
	_ = c.control.SetWriteDeadline(time.Now().Add(c.timeout))
}

// finish gives the client a moment to read the reply, before its unread body resets the connection.
func (c *client) finish() {
	c.begin()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unread {
		c.unread = false
		_ = c.control.SetReadDeadline(time.Now().Add(lingerTimeout))
	}
}

func (c *client) WriteHeader(status int) {
	c.begin()
	if c.inline && status >= http.StatusBadRequest {
		c.Header().Set("Edged-Status", strconv.Itoa(status))
		status = http.StatusOK
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *client) Write(p []byte) (int, error) {
	c.begin()
	return c.ResponseWriter.Write(p)
}

func (c *client) Flush() error {
	c.begin()
	return c.control.Flush()
}
