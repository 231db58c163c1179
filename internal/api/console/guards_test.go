//go:build cgo

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/api/console/consoletest"
	"github.com/edged/edged/internal/dev/testenv"
)

// These provoke the browser, and so say which complaints they expect of it.

func complains(t *testing.T, p *consoletest.Page, wants ...string) {
	t.Helper()
	left := p.Complaints()
	for _, want := range wants {
		before := len(left)
		left = slices.DeleteFunc(left, func(complaint string) bool { return strings.Contains(complaint, want) })
		if len(left) == before {
			t.Errorf("the browser says nothing of %q", want)
		}
	}
	if len(left) > 0 {
		t.Errorf("the browser also says %q", left)
	}
}

func TestAnotherSiteCannotUseTheLogin(t *testing.T) {
	t.Parallel()
	c := up(t, t.TempDir())
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="/"><iframe src="%s"></iframe>`, c.address)
	}))
	t.Cleanup(other.Close)
	p := consoletest.Open(t)
	c.signIn(p, c.address, "me", 2)
	if consoletest.Eval[bool](p, `(() => { try { document.body.innerHTML = '<b>'; return true } catch { return false } })()`) {
		t.Error("the page lets a string be parsed as markup")
	}

	p.Visit(other.URL)
	got := consoletest.Eval[string](p, fmt.Sprintf(`fetch('%s/v1/session', { credentials: 'include' }).then((r) => r.text(), () => 'blocked')`, c.address))
	if kept := consoletest.Eval[int](p, "sessionStorage.length + document.cookie.length"); got != "blocked" || kept > 0 {
		t.Errorf("the other site got %q, and sees %d things kept", got, kept)
	}
	// The login was there all along.
	p.Visit(c.address)
	p.See(".identity", "me")
	complains(t, p, "TrustedHTML", "frame-ancestors", "CORS", "ERR_FAILED")
}

// cutter is a proxy under a prefix, which can lose the second half of each answer or the whole node.
type cutter struct{ cutting, gone atomic.Bool }

func (c *cutter) serve(t *testing.T, address string) string {
	target, err := url.Parse(address)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.StripPrefix("/edged", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.gone.Load():
			w.WriteHeader(http.StatusBadGateway)
		case c.cutting.Load() && r.URL.Path == "/v1/query":
			whole := httptest.NewRecorder()
			proxy.ServeHTTP(whole, r)
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		default:
			proxy.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(server.Close)
	return server.URL + "/edged"
}

func TestAnAnswerThatBreaksOffIsAFailure(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c, proxy := up(t, t.TempDir()), new(cutter)
	address := proxy.serve(t, c.address)
	p := consoletest.Open(t)
	dir := p.Downloads()
	c.signIn(p, address, "me", 2)
	p.View("Query")
	p.Ask("FROM range(900)")
	p.See(".answer", "900 rows")

	proxy.cutting.Store(true)
	p.Click(".menu > button", "Download")
	p.Click(".menu-list button", "CSV")
	p.See(".notice.bad", "Failed", "broke off")
	p.Ask("FROM range(901)")
	p.SeeNo(".grid td")
	p.See(".notice.bad", "Failed", "broke off")
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("%v was saved", files)
	}

	proxy.gone.Store(true)
	p.See(".banner", "doctor is not answering")
	proxy.gone.Store(false)
	p.SeeNo(".banner .notice")
	complains(t, p, "ERR_INCOMPLETE_CHUNKED_ENCODING", "502")
}
