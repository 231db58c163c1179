//go:build cgo

package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

const (
	airStream = "streams.air.schema = { pm25 = 'DOUBLE' }\n"
	manyRows  = "SELECT i, md5(i::VARCHAR) FROM range(100000) r(i)"
	endless   = "SELECT max(hash(i)) FROM range(1000000000000) r(i)"
)

func startRoof(t *testing.T) *Node {
	t.Helper()
	dir := configure(t, t.TempDir(), airStream)
	must(t, Init(dir, privacy.Member{Name: "roof"}))
	return start(t, dir)
}

func TestAProgramNeedsNoSocketToUseItsNode(t *testing.T) {
	n := startRoof(t)
	must(t, os.Remove(filepath.Join(n.dir, "edged.sock")))
	if stored, err := n.Publish(t.Context(), "air", strings.NewReader(`{"pm25": 1}`)); stored != 1 || err != nil {
		t.Errorf("stored %d, %v", stored, err)
	}
	// An answer that is being read outlasts a reload, and the next call sees the new config.
	open := ask(t, n, manyRows)
	configure(t, n.dir, airStream+"streams.water.schema = { ph = 'DOUBLE' }")
	must(t, n.Reload())
	for answer, want := range map[*Answer]int{open: 100_000, ask(t, n, "FROM air"): 1, ask(t, n, "FROM water"): 0} {
		if rows, err := drain(answer); rows != want || err != nil {
			t.Errorf("got %d rows, %v; want %d", rows, err, want)
		}
	}
	_, err := n.Invite(privacy.Member{Name: "b"}, 0)
	must(t, err)
}

func TestAProgramGetsTheErrorsThatACommandDoes(t *testing.T) {
	n := startRoof(t)
	client, err := api.NewClient(n.dir)
	must(t, err)
	for _, query := range []string{"FROM nowhere", "SELECT $1", "SELECT 'x'::INT", "DROP TABLE air", "FROM \xff\xfe"} {
		_, err := n.Query(t.Context(), query)
		if want := client.Query(t.Context(), api.QueryRequest{SQL: query}, nil); err == nil || err.Error() != want.Error() {
			t.Errorf("%q gives %v, and %v on the socket", query, err, want)
		}
	}
	_, err = n.Publish(t.Context(), "air", iotest.ErrReader(errors.New("the sensor is unplugged")))
	wantError(t, err, "cannot read the events: the sensor is unplugged")
}

func TestACallEndsWithItsContext(t *testing.T) {
	n := startRoof(t)
	ctx, cancel := context.WithCancel(t.Context())
	answer, err := n.Query(ctx, manyRows)
	must(t, err)
	defer answer.Close()
	cancel()
	if _, err := drain(answer); !errors.Is(err, context.Canceled) {
		t.Errorf("the rows end with %v", err)
	}

	silent, sensor := io.Pipe()
	defer sensor.Close()
	for name, call := range map[string]func(context.Context) error{
		"a query": func(ctx context.Context) error {
			_, err := n.Query(ctx, endless)
			return err
		},
		"a publisher": func(ctx context.Context) error {
			_, err := n.Publish(ctx, "air", silent)
			return err
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s ends with %v", name, err)
		}
		cancel()
	}
}

func TestCloseEndsTheProgramsCalls(t *testing.T) {
	n := startRoof(t)
	small := ask(t, n, "FROM range(3)")
	meshtest.Eventually(t, "the small answer is whole", func() bool {
		select {
		case <-small.buffer.head:
			return true
		default:
			return false
		}
	})
	events, sensor := io.Pipe()
	defer sensor.Close()
	ended := make(chan error)
	go func() {
		_, err := n.Publish(t.Context(), "air", events)
		ended <- err
	}()
	_, err := io.WriteString(sensor, "{\"pm25\": 1}\n")
	must(t, err)
	go func() {
		_, err := n.Query(t.Context(), endless)
		ended <- err
	}()
	meshtest.Eventually(t, "the query runs", func() bool {
		status, _ := n.service.Status(t.Context())
		return status.Queries > 0
	})

	must(t, n.Close())
	for range 2 {
		wantError(t, <-ended, "the node stopped")
	}
	if rows, err := drain(small); rows != 3 || err != nil {
		t.Errorf("an answer that was whole has %d rows, %v", rows, err)
	}
	if _, err := n.Publish(t.Context(), "air", events); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a stopped node: %v", err)
	}
}

func TestARevokedNodeRefusesItsProgram(t *testing.T) {
	first := startFirst(t)
	b := start(t, admit(t, first, "b", airStream))
	open := ask(t, b, manyRows)
	_, err := first.service.Revoke(t.Context(), api.RevokeRequest{Name: "b"})
	must(t, err)
	meshtest.Eventually(t, "b knows", func() bool { return b.service.Ousted() != nil })
	_, unfinished := drain(open)
	_, query := b.Query(t.Context(), "SELECT 1")
	_, publish := b.Publish(t.Context(), "air", strings.NewReader("{}"))
	for _, err := range []error{unfinished, query, publish} {
		if !errors.Is(err, ErrRefused) {
			t.Errorf("got %v", err)
		}
	}
}
