package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	// replyTimeout bounds the calls that a daemon answers from what it already
	// knows, so that a frozen one cannot hang a script.
	replyTimeout  = 10 * time.Second
	maxReplyBytes = 64 << 20
	// maxListBytes holds the list of a node's standing queries, which has the whole text of each.
	maxListBytes = 4 << 30
	// origin is made up, since the socket alone names the daemon.
	origin = "http://edged"
)

// socketConn makes requests of the control socket in a folder, and words what goes wrong with them.
type socketConn struct {
	dir  string
	http http.Client
}

func newSocketConn(dir string) *socketConn {
	return &socketConn{dir: dir, http: http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, dir) },
		DisableKeepAlives: true,
	}}}
}

// call makes a request whose reply is prompt and is one JSON value.
func call[Resp any](ctx context.Context, c *socketConn, method, path string, request any) (resp Resp, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTimeout, c.silent())
	defer cancel()
	return await[Resp](ctx, c, method, path, request)
}

func (c *socketConn) silent() error {
	return fault.New(fault.Unreachable, "the daemon in %s did not answer within %v", c.dir, replyTimeout).
		Fix("See whether it is suspended or the machine is overloaded.")
}

// await makes a request whose reply is one JSON value, and waits as long as it takes.
func await[Resp any](ctx context.Context, c *socketConn, method, path string, request any) (Resp, error) {
	return awaitUpTo[Resp](ctx, c, maxReplyBytes, method, path, request)
}

func awaitUpTo[Resp any](ctx context.Context, c *socketConn, most int64, method, path string, request any) (resp Resp, err error) {
	r, err := c.open(ctx, method, path, request)
	if err != nil {
		return resp, err
	}
	defer r.Close()
	if err := json.NewDecoder(io.LimitReader(r, most)).Decode(&resp); err != nil {
		return resp, c.explain(ctx, err)
	}
	return resp, nil
}

// open sends a request, if not nil, as JSON, and returns the body of the reply or the daemon's error.
func (c *socketConn) open(ctx context.Context, method, path string, request any) (_ io.ReadCloser, err error) {
	var body []byte
	if request != nil {
		body, err = json.Marshal(request)
		if err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, origin+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	return nil, refusalIn(resp)
}

// refusalIn returns the error in a reply that is not OK.
func refusalIn(resp *http.Response) error {
	defer resp.Body.Close()
	var p problem
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxReplyBytes)).Decode(&p); err != nil || p.Kind == 0 {
		return fault.New(fault.Failed, "the daemon answered %q", resp.Status).Fix(restartRemedy)
	}
	return p.err()
}

// explain says what a failure of the connection means.
func (c *socketConn) explain(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the URL is made up, and would only mislead
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return c.noDaemon().Wrap(ErrNoDaemon)
	case errors.Is(err, fs.ErrPermission) && systemd.Owns(c.dir):
		return fault.New(fault.Failed, "this user may not use the edged service in %s", c.dir).
			Fix("Run the command with sudo, or run `sudo usermod -aG %s $USER` and log in again.", systemd.Account)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Failed, "this user may not open the control socket in %s", c.dir).
			Fix("Run the command as the user who runs the daemon, or as root.")
	}
	return fault.New(fault.Failed, "lost the daemon in %s: %v", c.dir, err).Fix("See its log for why it stopped.")
}

// ErrNoDaemon is in the chain of the error for a folder in which none runs.
var ErrNoDaemon = errors.New("no daemon")

func (c *socketConn) noDaemon() *fault.Error {
	if !state.Folder(c.dir).IdentityFile().Exists() {
		return fault.New(fault.Unreachable, "%s holds no member of a cluster, so no daemon is running there", c.dir).Fix("%s", joinHint(c.dir))
	}
	if name, ok := c.user(); ok {
		return fault.New(fault.Invalid, "%s is a user, and this command needs a node's daemon", name).
			Fix("Run it on a node; `edged member list` names them.")
	}
	return fault.New(fault.Unreachable, "no daemon is running in %s", c.dir).Fix("%s", startHint(c.dir))
}

// user returns the name of the folder's member, if that is a user.
func (c *socketConn) user() (name string, ok bool) {
	id, err := state.Folder(c.dir).IdentityFile().Load()
	if err != nil || !id.Certificate.User() {
		return "", false
	}
	return id.Certificate.Name(), true
}

// changeMembers posts a request that needs the cluster key, and tells a user that not any node will do.
func changeMembers[Resp any](ctx context.Context, c *socketConn, path string, request any) (Resp, error) {
	resp, err := call[Resp](ctx, c, http.MethodPost, path, request)
	if !errors.Is(err, ErrNoDaemon) {
		return resp, err
	}
	if _, ok := c.user(); ok {
		e := fault.From(err)
		err = e.Fix("%s Only one that holds the cluster key can change the members.", e.Remedy).Wrap(ErrNoDaemon)
	}
	return resp, err
}

func startHint(dir string) string {
	if systemd.Owns(dir) {
		return systemd.StartHint
	}
	return "Start one with `edged run --dir " + shellWord(dir) + "`."
}

func joinHint(dir string) string {
	sudo := ""
	if systemd.Owns(dir) {
		sudo = "sudo "
	}
	return fmt.Sprintf("First run `%sedged init --name NAME` to start a cluster, or `%[1]sedged join TOKEN` to join one.", sudo)
}

// shellWord quotes a path, if it must be, for a command that can be pasted.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t\n'\"\\$`&|;<>()[]{}*?!#") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
