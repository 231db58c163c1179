//go:build cgo

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

func framed(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

var badFrames = map[string][]byte{
	"4 GiB long":     {0xff, 0xff, 0xff, 0xff},
	"a huge array":   framed("\x81\xa1x\xdd\xff\xff\xff\xff"),
	"a huge map":     framed("\xdf\xff\xff\xff\xff"),
	"deep":           framed("\x81\xa1x" + strings.Repeat("\x91", 1000) + "\xc0"),
	"a million maps": framed("\x81\xa1x\xdd\x00\x10\x00\x00" + strings.Repeat("\x80", 1<<20)),
}

// wantHangUp sends a frame and keeps its side open, so that only a refusal can end the stream.
func wantHangUp(t *testing.T, s *mesh.Stream, what string, frame []byte) {
	defer s.Close()
	_ = s.SetDeadline(time.Now().Add(testTimeout))
	_, _ = s.Write(frame) // the refusal may come before its end
	if _, err := io.Copy(io.Discard, s); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s is not refused", what)
	}
}

// peerProtocols returns every protocol that the module's source names, at whatever depth.
func peerProtocols(t *testing.T) (names []string) {
	protocol := regexp.MustCompile(`= "(/edged/[^"]+)"`)
	must(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		for _, m := range protocol.FindAllSubmatch(text, -1) {
			names = append(names, string(m[1]))
		}
		return err
	}))
	slices.Sort(names)
	names = slices.Compact(names)
	const known = 25
	if len(names) < known {
		t.Fatalf("the source names only %d protocols, of %d: %q", len(names), known, names)
	}
	return names
}

func TestFramesPastTheLimits(t *testing.T) {
	t.Parallel()
	b := startCapped(t)
	token, err := pki.ParseToken(b.invite(spec{name: "unused"}))
	must(t, err)
	for what, frame := range badFrames {
		must(t, mesh.DialJoin(t.Context(), pki.PrivateKey{1}, token, func(s *mesh.Stream) error {
			wantHangUp(t, s, "a stranger's frame that is "+what, frame)
			return nil
		}))
	}

	other := newNode(t, spec{name: "other"})
	other.run("join", b.invite(spec{name: "other"})).ok()
	identity, err := state.Folder(other.dir).IdentityFile().Load()
	must(t, err)
	member := meshtest.Start(t, mesh.Config{Identity: identity})
	must(t, member.Dialer.DialAddr(t.Context(), b.status().Listen))
	// Serf's streams, probes and tunnels do not begin with a frame.
	protocols := slices.DeleteFunc(peerProtocols(t), regexp.MustCompile("serf-stream|probe|tunnel").MatchString)
	for what, frame := range badFrames {
		var sending sync.WaitGroup
		for _, protocol := range protocols {
			s, err := member.Open(t.Context(), b.name, protocol)
			must(t, err)
			sending.Go(func() { wantHangUp(t, s, "a frame of "+protocol+" that is "+what, frame) })
		}
		sending.Wait()
	}
	b.run("member revoke", "other").ok()
}

func TestRequestsPastTheLimits(t *testing.T) {
	t.Parallel()
	b := startCapped(t)
	client := http.Client{Timeout: testTimeout, Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(b.dir, "edged.sock"))
	}}}
	defer client.CloseIdleConnections()
	want := func(path string, body io.Reader, status int, text string) {
		reply, err := client.Post("http://edged"+path, "application/json", body)
		if err != nil {
			t.Errorf("%.40s: %v", path, err)
			return
		}
		defer reply.Body.Close()
		if got, _ := io.ReadAll(reply.Body); reply.StatusCode != status || !bytes.Contains(got, []byte(text)) || len(got) > 4096 {
			t.Errorf("%.40s gives %s, %.300s", path, reply.Status, got)
		}
	}
	var asking sync.WaitGroup
	for _, name := range strings.Fields("rows plans results watches drops jobs forecasts cancellations invitations members revocations key") {
		asking.Go(func() {
			want("/v1/"+name, strings.NewReader(strings.Repeat(" ", 2<<20+1)), http.StatusBadRequest, "larger than 2 MiB")
			want("/v1/"+name, strings.NewReader(strings.Repeat("[", 1<<20)), http.StatusBadRequest, "cannot read the request")
		})
	}
	asking.Wait()
	want("/v1/rows?"+strings.Repeat("a", 32<<10), nil, http.StatusRequestHeaderFieldsTooLarge, "")
}
