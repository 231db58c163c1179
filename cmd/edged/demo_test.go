//go:build cgo

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api/console/consoletest"
	"github.com/edged/edged/internal/dev/testenv"
)

var pictures = flag.String("pictures", "", "save a picture of each view of the demo's console in this `folder`")

func TestDemo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tmp := t.TempDir()
	demo := command(t, "demo").env("TMPDIR=" + tmp)
	demo.cmd.Dir = t.TempDir()
	out := demo.start().wait().ok()
	for _, want := range []string{"cardiology", "The join ran at lab", "ruled out lab", "so the join ran at", "edged: refused", "has level 0, below 1", "unpacks to the original", "readings  celsius"} {
		if !strings.Contains(out, want) || strings.Contains(out, "so the join ran at lab") {
			t.Errorf("the demo lacks %q, or its join did not move:\n%s", want, out)
		}
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

func TestTheKeptDemo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tmp := t.TempDir()
	kept := command(t, "demo", "--keep").env("TMPDIR=" + tmp).start()
	eventually(t, "the demo waits", func() bool { return strings.Contains(kept.stdout.String(), "kiosk   http") })
	_, rest, _ := strings.Cut(kept.stdout.String(), "export EDGED_DIR=")
	quoted, err := strconv.QuotedPrefix(rest)
	must(t, err)
	if got := edged(t, "query", "--dir", quoted[1:len(quoted)-1], "--format", "csv", "SELECT count(*) > 0 AS some FROM patients").ok(); got != "some\ntrue\n" {
		t.Errorf("the kept cluster answers %q", got)
	}
	consoles := regexp.MustCompile(`http://\S+#token=\S+`).FindAllString(rest, -1)
	t.Run("console", func(t *testing.T) { visitTheDemo(t, consoles[0], consoles[1]) })
	kept.signal(os.Interrupt).wait().ok()
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

// visitTheDemo finds something in each view, with no typing.
func visitTheDemo(t *testing.T, doctor, kiosk string) {
	p := consoletest.Open(t)
	picture := func(view string) {
		if *pictures == "" {
			return
		}
		for _, screen := range []consoletest.Screen{consoletest.Phone, consoletest.Laptop} {
			p.Resize(screen)
			for _, theme := range []string{"dark", "light"} {
				p.Prefer(theme)
				must(t, os.WriteFile(filepath.Join(*pictures, fmt.Sprintf("%s-%s-%s.png", view, screen.Name, theme)), p.Picture(), 0o600))
			}
		}
	}

	p.Visit(doctor)
	p.See(".census", "4 of 4")
	p.See(".edge-label", "Mbit/s")
	picture("map")
	p.View("Query")
	p.Click(".answer button", "patients with results")
	p.Click(".go", "Run")
	p.See(".grid tr", "cardiology", "100019", "4.99")
	p.See(".plan .node.ruled-out", "kiosk")
	picture("query")
	if *pictures != "" {
		p.Resize(consoletest.Phone)
		p.Click(".plan .node", "lab")
		picture("plan")
	}
	p.View("Streams")
	p.See(".standing li", "warmest", "running")
	p.Click(".live button", "fridges")
	p.View("Jobs")
	p.See(".job", "simulate", "running", "clinic")
	picture("jobs")
	p.View("Audit")
	p.See(".log tr", "patients, results", "token:demo")
	p.See(".log tr", "patients · answer")
	picture("audit")
	p.View("Streams")
	p.See(".legend", "clinic", "lab")
	if *pictures != "" {
		p.See(".live .grid tr:nth-child(40)")
	}
	picture("streams")

	p.Visit(kiosk)
	p.View("Query")
	p.Click(".answer button", "patients")
	p.Click(".go", "Run")
	p.See(".plan .node.refusing", "clinic")
	picture("refusal")
	p.Click("[aria-label='Sign out']")
	p.See(".login")
	picture("login")
}
