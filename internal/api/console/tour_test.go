//go:build cgo

package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/console/consoletest"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

// tour is one sitting at the console. Each part goes on from where the last left off.
type tour struct {
	*consoletest.Page
	town
}

func TestATourInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newTown(t)
	// The browser closes first, as it would log the loss of the node.
	u := tour{consoletest.Open(t), c}
	for _, part := range []func(){
		u.signsIn, u.readsTheMap, u.seesAPlan, u.getsExactValues, u.mendsAMistake, u.cancels, u.downloadsAll, u.seesMarkupAsText,
		u.watches, u.followsJobs, u.readsTheAudit, u.fitsAPhone, u.isRefused, u.losesANode, u.isRevoked,
	} {
		part()
	}
}

func (u tour) signsIn() {
	u.Visit(u.address)
	u.See("#token:focus")
	u.Type("edt_wrong")
	u.Press(kb.Enter)
	u.See(".notice", "missing, wrong or revoked")
	u.Type(u.token("me", 2))
	u.Press(kb.Enter)
	u.See(".identity", "doctor", "me", "L2")
}

func (u tour) readsTheMap() {
	u.See(`.node[data-key="clinic"]`, "alive", "L2", "load", "patients, visits")
	u.See(`.node[data-key="kiosk"]`, "L0", "no tables")
	u.See(".edge-label", "ms", "bit/s")
	// Past the link that skips, the five views, the theme and the way out is the map.
	u.Visit(u.address)
	u.See(".node")
	u.Press(strings.Repeat(kb.Tab, 9) + kb.ArrowLeft)
	u.See(".node:focus", "clinic")
	u.See(".details", "Node clinic", "patients")
}

const join = "SELECT ward, avg(glucose) AS glucose FROM patients JOIN results USING (id) GROUP BY ALL ORDER BY ALL"

func (u tour) seesAPlan() {
	u.View("Query")
	u.Ask(join)
	u.See(".answer", "2 rows")
	u.SeeOnly(".grid td", "east", "6.0", "west", "4.25")
	u.SeeOnly(".bars li", "east6.0", "west4.25")
	u.See(`.plan .node.site[data-key="clinic"]`, "scan patients")
	u.See(`.plan .node.site[data-key="lab"]`, "scan results", "may not see")
	u.See(`.plan .node.ruled-out[data-key="kiosk"]`, "ruled out")
	u.See(`.plan .edge-label[data-key^="lab "]`, " B", "L0", "3 rows", "at ")
	u.See(`.plan .edge-label[data-key="clinic doctor"]`, "L2")
	u.See(`.plan .edge[data-key="clinic doctor"] .tip`)
	u.See(".rulings li", "kiosk", "has level 0, below 2")

	u.Press(kb.Enter, kb.ModifierCtrl, kb.ModifierShift)
	u.See(".answer", "Planned, but not run")
	u.See(".plan .edge-label", "~")
	u.SeeNo(".grid td")
}

func (u tour) getsExactValues() {
	u.Ask("SELECT 9007199254740993 a, 170141183460469231731687303715884105727::HUGEINT b, 12345678901234567890.123456789012345670 c, NULL d, 'NULL' e, '' f")
	u.See(".answer", "1 row")
	u.SeeOnly(".grid td", "9007199254740993", "170141183460469231731687303715884105727", "12345678901234567890.123456789012345670", "NULL", "NULL", "empty")
	u.SeeOnly(".grid .absent", "NULL", "empty")
	u.Click(".grid td")
	u.Press(kb.ArrowRight + kb.Enter)
	u.See("dialog", "170141183460469231731687303715884105727")
	u.Press(kb.Escape)
	u.SeeNo("dialog")
}

func (u tour) mendsAMistake() {
	u.Ask("SELECT id,\n  nosuch FROM results")
	u.See(".notice.bad", "Cannot be run", "nosuch")
	u.SeeOnly(".sql-wrong", "nosuch")
	u.SeeNo(".grid td")
	u.Ask("DELETE FROM results")
	u.See(".notice.bad", "read-only")
}

func (u tour) cancels() {
	running := func(want bool) func() bool {
		return func() bool {
			status, err := u.doctor.Status(u.t.Context())
			return err == nil && status.Queries > 0 == want
		}
	}
	u.Ask("SELECT sum(hash(i + id)) FROM results, range(1000000000000) r(i)")
	meshtest.Eventually(u.t, "the query runs", running(true))
	u.Press(kb.Escape)
	u.See(".answer", "Cancelled")
	meshtest.Eventually(u.t, "the query ends", running(false))
}

func (u tour) downloadsAll() {
	dir := u.Downloads()
	u.Ask("SELECT 9007199254740993 + i AS n FROM range(1500) r(i) ORDER BY n")
	u.See(".notice", "Only the first 1,000 of 1,500 rows")
	u.Click(".menu > button", "Download")
	u.Press(kb.Enter)
	u.See(".notice", "Saved", "1,500 rows")
	meshtest.Eventually(u.t, "the whole file is saved", func() bool {
		files, _ := filepath.Glob(filepath.Join(dir, "edged-*.csv"))
		text, _ := os.ReadFile(strings.Join(files, ""))
		return strings.HasPrefix(string(text), "n\n9007199254740993\n") && strings.HasSuffix(string(text), "\n9007199254742492\n")
	})
}

// noMarkup checks that no view has an image, as markup would give it.
func (u tour) noMarkup() {
	u.t.Helper()
	if consoletest.Eval[bool](u.Page, "document.querySelector('main img') !== null") {
		u.t.Error("a name or a value became an element")
	}
}

func (u tour) seesMarkupAsText() {
	u.See(".schema .column", markup)
	u.Click(".schema details.table:has([title^='<img']) button", "Select rows")
	u.Press(kb.Enter, kb.ModifierCtrl)
	u.See(".answer", "2 rows")
	for _, place := range []string{".grid th", ".grid td", ".bars li", ".chart select", ".plan .node", ".steps li", ".editor-copy"} {
		u.See(place, markup)
	}
	u.noMarkup()
	u.Ask(`SELECT name::INT FROM "` + markup + `"`)
	u.See(".notice.bad", "Failed", markup)
	u.noMarkup()
}

func (u tour) publish(second, site, v string) {
	_, err := u.doctor.Publish(u.t.Context(), "air", strings.NewReader(`{"ts":"2026-01-01 00:00:`+second+`","site":"`+site+`","v":`+v+"}\n"))
	must(u.t, err)
}

func (u tour) watches() {
	_, err := u.doctor.CreateWatch(u.t.Context(), api.CreateWatchRequest{Name: "smog", Into: "alerts", WatchRequest: api.WatchRequest{SQL: "SELECT site FROM air [NOW] WHERE v > 99"}})
	must(u.t, err)
	u.View("Streams")
	u.See(".standing li", "smog", "running", "v > 99")
	u.Click(".check", "From start")
	u.Ask("SELECT ts, site, CASE WHEN v < 0 THEN error('below zero') ELSE v END AS v FROM air [NOW]")
	u.See(".live", "Waiting for the first result")
	u.publish("01", markup, "1.5")
	u.publish("02", markup, "2.5")
	u.publish("03", markup, "3.5")
	u.See(".legend", markup, "3.5")
	u.See(".lineplot .series circle + circle")
	u.noMarkup()

	// An event on which an expression fails is told of, and the query goes on.
	u.publish("04", "x", "-1")
	u.publish("05", "x", "7.5")
	u.See(".live .notice.warn", "below zero")
	u.See(".live .grid td", "7.5")
	u.See(".live .status", "running")
	u.See(".live .grid td", "1.5")
}

func (u tour) followsJobs() {
	u.View("Jobs")
	u.See(".empty", "No jobs")
	input := filepath.Join(u.t.TempDir(), markup)
	must(u.t, os.Mkdir(input, 0o700))
	for _, name := range []string{"a", "b", "c"} {
		must(u.t, os.WriteFile(filepath.Join(input, name), []byte(name), 0o600))
	}
	for _, command := range []string{"work", "stall"} {
		spec := job.Spec{Input: input, Output: u.t.TempDir(), Stages: []job.Stage{{Command: command}}}
		must(u.t, u.doctor.RunJob(u.t.Context(), job.Request{Spec: spec, Detach: true}, func(job.Status) error { return nil }))
	}
	u.See(`.job[data-state="done"]`, "work", "3 of 3 units done", markup)
	u.SeeOnly(`.job[data-state="done"] .shares tbody :is(th, td:nth-child(3))`, "clinic", "3")
	u.Click(`.job[data-state="running"] button`, "Cancel")
	u.Click("dialog button", "Cancel the job")
	u.See(`.job[data-state="cancelled"]`, "stall", "0 of 3 units done")
	u.noMarkup()
}

func (u tour) readsTheAudit() {
	u.View("Audit")
	u.See(".log tr", "sent", markup, "L1", "token:me")
	u.Click(".audit input[type=search]")
	u.Type("patients")
	u.SeeNo(".log tr", markup)
	u.SeeOnly(".log :is(.data b, .label)", "patients, results", "L2", "patients, results", "L2")
	u.See(".log tr", "patients, results · plan")
	u.noMarkup()
}

func (u tour) fitsAPhone() {
	u.Resize(consoletest.Phone)
	for _, view := range []string{"Map", "Query", "Streams", "Jobs", "Audit"} {
		u.View(view)
		u.Until("document.documentElement.scrollWidth === 390")
	}
	u.Resize(consoletest.Laptop)
}

func (u tour) isRefused() {
	u.signIn(u.Page, u.address, "guest", 0)
	if kept := consoletest.Eval[string](u.Page, "location.href + document.cookie + JSON.stringify(localStorage)"); strings.Contains(kept, "edt_") {
		u.t.Errorf("the token is in %s", kept)
	}
	u.View("Query")
	u.Click(".menu > button", "History")
	u.See(".menu-list", "What you run in this tab is listed here")
	u.Press(kb.Escape)

	u.Ask(join)
	u.See(".notice.bad", "Refused", "patients", "has level 0, below 2")
	u.See(`.plan .node.refusing[data-key="clinic"]`, "patients")
	u.See(`.plan .edge-label.barred[data-key="clinic doctor"]`, "refused", "L2")

	u.Ask("SELECT ward, count(*) FROM patients GROUP BY ALL")
	u.See(".notice.warn", "This answer is released", "left out")
	u.SeeOnly(".grid td", "east", "2")
}

func (u tour) losesANode() {
	u.View("Map")
	u.See(`.node[data-key="lab"][data-state="alive"]`)
	must(u.t, u.Kill("lab"))
	u.See(`.cluster .node[data-key="lab"][data-state="down"]`, "down")
	u.See(".census", "3 of 4")

	u.View("Query")
	u.Ask("SELECT _node FROM visits")
	u.See(".notice.bad", "Out of reach", "lab")
	u.Click(".notice button")
	u.See(".notice.warn", "This answer is partial", "lab")
	u.SeeOnly(".grid td", "clinic")
}

func (u tour) isRevoked() {
	_, err := u.doctor.RevokeToken(u.t.Context(), api.RevokeRequest{Name: "guest"})
	must(u.t, err)
	u.See(".login .notice", "revoked")
	if kept := consoletest.Eval[string](u.Page, "JSON.stringify(sessionStorage)"); kept != "{}" {
		u.t.Errorf("the tab keeps %s", kept)
	}
}
