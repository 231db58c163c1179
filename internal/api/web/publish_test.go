//go:build cgo

package web_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
)

func TestATokenPublishesOnlyWhatItMayRead(t *testing.T) {
	c := newTown(t)
	low, full := c.bearer("clinic", at(0, "low")), c.bearer("clinic", at(2, "full"))
	low.do("POST /v1/streams/alerts", `{"v":1}`).has(403, "stream alerts are labelled level 2", "clinic's token low has level 0", "--publish alerts")
	// The stream is public, but one of its columns is not.
	low.do("POST /v1/streams/air", `{"ts":"2026-01-01 00:00:01","secret":"forged"}`).has(403, "level 2")
	full.do("POST /v1/streams/alerts", `{"v":2}`).has(200)
	full.do("POST /v1/query?format=csv", "SELECT v FROM alerts UNION ALL SELECT v FROM air").is("v\n2.0\n")
}

func TestATightenedLabelEndsAnOpenPublishing(t *testing.T) {
	c := newTown(t)
	path := filepath.Join(c.Dir("lab"), "edged.toml")
	strict, err := os.ReadFile(path)
	must(t, err)
	reload := func(text string) {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := c.control("lab").Reload(t.Context())
		must(t, err)
	}
	reload(strings.Replace(string(strict), "[streams.assays]", "[streams.assays]\nlevel = 0", 1))
	low, full := c.bearer("lab", at(0, "low")), c.bearer("lab", at(1, "full"))
	stored := func() string { return full.do("POST /v1/query?format=csv", "FROM assays").text }
	body, feed := io.Pipe()
	go func() {
		defer feed.Close()
		fmt.Fprintln(feed, `{"v":1}`)
		meshtest.Eventually(t, "the event is stored", func() bool { return stored() == "v\n1.0\n" })
		reload(string(strict))
		fmt.Fprintln(feed, `{"v":2}`)
	}()
	resp := low.open("POST /v1/streams/assays", body)
	if text, _ := io.ReadAll(resp.Body); resp.StatusCode != 403 || !strings.Contains(string(text), `"stored":1`) || stored() != "v\n1.0\n" {
		t.Errorf("got %d and %s, and it has %q", resp.StatusCode, text, stored())
	}
}
