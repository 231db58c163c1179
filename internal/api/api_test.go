package api

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/state"
)

func TestMain(m *testing.M) {
	// net/http lingers for half a second on a request that was too large.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

// inviter is a service that only invites.
type inviter struct {
	Service
	invite func(context.Context, InviteRequest) error
}

func (s inviter) Invite(ctx context.Context, req InviteRequest) (Invitation, error) {
	return Invitation{Token: "for " + req.Name}, s.invite(ctx, req)
}

func newClient(t *testing.T, dir string) *Client {
	t.Helper()
	c, err := NewClient(dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func listen(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := Listen(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func serve(t *testing.T, invite func(context.Context, InviteRequest) error) (*Server, *Client) {
	t.Helper()
	dir := t.TempDir()
	s := listen(t, dir)
	s.Ready(inviter{invite: invite})
	return s, newClient(t, dir)
}

func wantFault(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %#v, want kind %d and %q", err, kind, text)
	}
}

func TestLifeOfASocket(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for name, folder := range map[string]string{"short": "a", "long": strings.Repeat("long ", 40)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), folder)
			client := newClient(t, dir)
			want := InviteRequest{Name: "lab", Level: 2, Tags: []string{"x"}, TTL: time.Hour}
			_, err := client.Invite(t.Context(), want)
			wantFault(t, err, fault.Unreachable, "edged init --name NAME")

			if _, err := admission.Init(state.Folder(dir), levelOne()); err != nil {
				t.Fatal(err)
			}
			_, err = client.Invite(t.Context(), want)
			wantFault(t, err, fault.Unreachable, "edged run --dir "+shellWord(dir))

			stale, err := listenSocket(dir)
			if err != nil {
				t.Fatal(err)
			}
			stale.Close()
			_, err = client.Invite(t.Context(), want)
			wantFault(t, err, fault.Unreachable, "no daemon is running")

			s := listen(t, dir)
			if info, err := os.Stat(filepath.Join(dir, socketName)); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the socket is %v, %v", info, err)
			}
			_, err = client.Invite(t.Context(), want)
			wantFault(t, err, fault.Unreachable, "still starting")

			s.Ready(inviter{invite: func(_ context.Context, got InviteRequest) error {
				if !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, want %+v", got, want)
				}
				return nil
			}})
			if got, err := client.Invite(t.Context(), want); err != nil || got.Token != "for lab" {
				t.Errorf("got %+v, %v", got, err)
			}

			if err := s.Close(); err != nil {
				t.Error(err)
			}
			if err := os.RemoveAll(state.Folder(dir).Path()); err != nil {
				t.Fatal(err)
			}
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left %v, %v", left, err)
			}
		})
	}
}

func TestErrorsSurviveTheTrip(t *testing.T) {
	for _, sent := range []error{
		errors.New("plain"),
		fault.New(fault.Invalid, "a").Fix("B."),
		fault.New(fault.Refused, "c").Fix("D."),
		fault.New(fault.Unreachable, "e"),
	} {
		_, client := serve(t, func(context.Context, InviteRequest) error { return sent })
		if _, err := client.Invite(t.Context(), InviteRequest{}); err == nil || *fault.From(err) != *fault.From(sent) {
			t.Errorf("got %#v, want %#v", err, sent)
		}
	}
}

func TestLeavingCancelsTheRequest(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	_, client := serve(t, func(ctx context.Context, _ InviteRequest) error {
		leave()
		<-ctx.Done()
		close(cancelled)
		return ctx.Err()
	})
	if _, err := client.Invite(ctx, InviteRequest{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	select {
	case <-cancelled:
	case <-time.After(replyTimeout):
		t.Error("the request was not cancelled")
	}
}

func TestCloseCancelsAndWaits(t *testing.T) {
	started, result := make(chan struct{}), make(chan error)
	var returned atomic.Bool
	s, client := serve(t, func(ctx context.Context, _ InviteRequest) error {
		defer returned.Store(true)
		close(started)
		<-ctx.Done()
		return ctx.Err()
	})
	go func() {
		_, err := client.Invite(t.Context(), InviteRequest{})
		result <- err
	}()
	<-started
	if err := s.Close(); err != nil || !returned.Load() {
		t.Errorf("Close gave %v, and the call had returned: %v", err, returned.Load())
	}
	wantFault(t, <-result, fault.Failed, "lost the daemon")
}

func TestBadRequests(t *testing.T) {
	_, client := serve(t, func(context.Context, InviteRequest) error { return nil })
	for _, tc := range []struct{ path, body, want string }{
		{"/v2/invitations", "{}", "does not know this request"},
		{invitePath, "{", "cannot read the request"},
		{invitePath, `{"colour": 1}`, `unknown field "colour"`},
		{invitePath, strings.Repeat(" ", maxRequestBytes+1), "larger than 2 MiB"},
	} {
		resp, err := client.conn.http.Post(origin+tc.path, "application/json", strings.NewReader(tc.body))
		if err != nil {
			t.Fatal(err)
		}
		wantFault(t, refusalIn(resp), fault.Invalid, tc.want)
	}
}
