//go:build cgo

package push

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

func newClinic(t *testing.T, settings ...string) (kiosk, doctor, clinic *node) {
	c := newCluster(t, privacy.Member{Name: "kiosk"}, privacy.Member{Name: "doctor", Level: 2}, privacy.Member{Name: "clinic", Level: 2})
	c[2].configure(settings...)
	return c[0], c[1], c[2]
}

// withoutK has a feed read a column that there is not, in place of k.
func withoutK(f *plan.Feed) *plan.Feed {
	f.Columns[kColumn].Name = "other"
	return f
}

func TestASourceRefusesAHomeThatSkipsItsOwnCheck(t *testing.T) {
	t.Parallel()
	kiosk, doctor, clinic := newClinic(t, "level = 0", "columns.k.level = 2")
	clinic.publish(at(1, "smith", 1))
	shouting := filter()
	shouting.Columns[kColumn].Name = "K"
	for _, feed := range []*plan.Feed{filter(), sums(), shouting} {
		f := kiosk.follow(request(feed, "clinic"))
		f.fails(fault.Refused, "kiosk has level 0")
		if len(f.updates) != 1 {
			t.Errorf("it is sent %+v", f.updates)
		}
	}
	_, _, err := kiosk.Probe(t.Context(), request(filter(), "clinic"))
	wantFault(t, err, fault.Refused)
	r := request(filter(), "clinic")
	r.Bearer = exchange.Bearer{Token: "guest", Level: 1}
	doctor.follow(r).fails(fault.Refused, "token guest")
	clinic.follow(r).fails(fault.Refused, "token guest")

	kiosk.follow(request(withoutK(filter()), "clinic")).gives("1")
	clinic.configure("level = 0", "columns.ts.level = 1")
	kiosk.follow(request(withoutK(filter()), "clinic")).fails(fault.Refused)
}

func TestASourceRunsOnlyScalarExpressions(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	north.publish(at(1, "a", 1))
	for _, sql := range []string{"(SELECT count(*) > 0 FROM duckdb_settings())", "true) FROM (SELECT (1", "c2 > 0"} {
		f := home.follow(request(filter(holds(sql)), "north"))
		f.until("it fails", func() bool { return len(f.updates) > 0 })
		if f.total.Err == nil {
			t.Errorf("%s is run", sql)
		}
	}
	unsound := filter(vAbove(0))
	unsound.Filter.Terms[0].Column = 7
	home.follow(request(unsound, "north")).fails(fault.Invalid, "filter")
}

func TestATightenedLabelEndsATapThoughNothingFlows(t *testing.T) {
	t.Parallel()
	kiosk, doctor, clinic := newClinic(t, "level = 0")
	guest := request(filter(), "clinic")
	guest.Bearer = exchange.Bearer{Token: "guest"}
	remote, local := kiosk.started(request(filter(), "clinic")), clinic.started(guest)
	high, other := doctor.started(request(filter(), "clinic")), kiosk.started(request(withoutK(filter()), "clinic"))
	clinic.configure("level = 0", "columns.k.level = 2")
	remote.fails(fault.Refused, "kiosk has level 0")
	local.fails(fault.Refused, "token guest")
	clinic.publish(at(1, "smith", 1))
	other.gives("1")
	high.gives("smith1")
	if level := high.updates[len(high.updates)-1].Provenance.Label.Level; level != 2 {
		t.Errorf("the rows have level %d", level)
	}
}

func TestALabelIsCheckedAtEachSend(t *testing.T) {
	t.Parallel()
	kiosk, _, clinic := newClinic(t, "level = 0")
	unwatchful := quickly
	unwatchful.check *= 1e6
	clinic.restart(unwatchful)
	f := kiosk.started(request(filter(), "clinic"))
	clinic.configure("level = 1")
	clinic.publish(at(1, "smith", 1))
	f.fails(fault.Refused)
	if f.rows() != "" {
		t.Errorf("it is sent %s", f.rows())
	}
}

func TestEachUpdateHasItsOwnLabelAndTheAuditLogSumsThem(t *testing.T) {
	t.Parallel()
	_, doctor, clinic := newClinic(t, "level = 0", "columns.k.level = 2")
	high, low := doctor.started(request(filter(), "clinic")), doctor.started(request(withoutK(filter()), "clinic"))
	const count = 20
	for i := range count {
		clinic.publish(at(i, "smith", 1))
		high.until("it has the event", func() bool { return high.at["clinic"].Next == int64(i+1) })
	}
	low.reaches("clinic", count)
	if !all(low.updates, func(u Update) bool { return u.Provenance.Label.Public() }) || !all(high.updates, func(u Update) bool { return u.Provenance.Label.Level == 2 }) {
		t.Errorf("the updates are %+v and %+v", low.updates, high.updates)
	}
	clinic.Close()
	entries, _, err := clinic.audit.Entries()
	must(t, err)
	// The first parcel and the first rows are recorded before they leave, and the rest are summed.
	if len(entries) != 3 || entries[1].Rows != 1 || entries[2].Rows != count-1 || entries[2].To != "doctor" {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestWhatALowHomeIsSentDependsOnNothingAboveIt(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	transcript := func(secret string, isWatched bool) (text string) {
		kiosk, doctor, clinic := newClinic(t, "level = 0", "columns.k.level = 2")
		f := kiosk.started(request(withoutK(sums()), "clinic"))
		var others []*follower
		if isWatched {
			others = []*follower{doctor.started(request(withoutK(sums()), "clinic")), doctor.started(request(sums(kIs(secret)), "clinic"))}
			doctor.started(request(filter(holds("CAST(c0 AS INTEGER) > 0")), "clinic"))
		}
		for s := 1; s <= 10; s++ {
			clinic.publish(at(s, secret, s))
			for _, other := range others {
				other.Want(second(s))
				other.until("it has its mark", func() bool { return other.at["clinic"].Mark == second(s) })
			}
			if s%10 == 0 {
				f.until("the window closes", func() bool { return f.at["clinic"].Mark == second(s) })
			}
		}
		for _, u := range f.updates {
			text += fmt.Sprintln(u.Rows, u.Events, u.Failed, u.Progress[0].Next, u.Progress[0].Mark, u.Provenance)
		}
		return text
	}
	if alone, watched := transcript("smith", false), transcript("7", true); alone != watched {
		t.Errorf("alone it is sent\n%s\nand beside others\n%s", alone, watched)
	}
}

func TestABlindNodeIsSentNoLiteral(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	feed := sums(kIs("smith"), holds("c0 <> 'smithy'"))
	feed.Select.Items, feed.Window.Text = append(feed.Select.Items, plan.Item{Type: vector.Varchar, Constant: &vector.Value{Text: "smith"}}), "smith"
	r := request(feed, "north")
	r.Blind = []string{"north"}
	north.publish(at(1, "smith", 1), at(2, "jones", 2), at(3, "smith", 4))
	f := home.follow(r)
	f.gives("smith5")
	must(t, home.Replay(t.Context(), withCursor(r, f.at["north"].Cursor), nil, plan.Dawn, plan.Never, func(u Update) error {
		if got := printRows(u); got != "" && got != "smith5" {
			t.Errorf("a replay gives %s", got)
		}
		return nil
	}))

	source := north.impersonate()
	if o := <-source.openings; bytes.Contains(o.Feed, []byte("smith")) || !bytes.Contains(o.Feed, []byte("VARCHAR")) {
		t.Errorf("it is sent %q", o.Feed)
	}
}

func TestABareFeedHasNoWithheldName(t *testing.T) {
	feed := &plan.Feed{Stream: "s", Columns: []plan.Column{{Name: "v", Type: vector.Bigint}, {Name: "diagnosis", Type: vector.Varchar}}}
	bare := bareFeed(feed, []string{"diagnosis"})
	if _, err := checkFeed(bare, true); err != nil || bare.Columns[0].Name != "v" || bare.Columns[1].Name == feed.Columns[1].Name {
		t.Errorf("it is %+v, %v", bare, err)
	}
}

func withCursor(r Request, c Cursor) Request {
	r.Cursors = []Cursor{c}
	return r
}

func TestAMemberIsHeldToItsQuota(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	must(t, north.quota.acquire("north", "home", usage{taps: memberLimit.taps - 1}))
	first := home.started(request(filter(), "north"))
	home.follow(request(filter(), "north")).fails(fault.Failed, "32768 readers")
	north.started(request(filter(), "north"))
	first.Close()
	meshtest.Eventually(t, "there is room again", func() bool {
		_, _, err := home.Probe(t.Context(), request(filter(), "north"))
		return err == nil
	})
}

func TestNoEventAfterATighteningReachesAHomeWhileRowsFlow(t *testing.T) {
	t.Parallel()
	kiosk, doctor, clinic := newClinic(t, "level = 0")
	low, high := kiosk.started(request(filter(), "clinic")), doctor.started(request(filter(), "clinic"))
	const batches, size = 40, 50
	flow := func(k string) {
		for i := range batches {
			must(t, clinic.writer.Append(t.Context(), ingest.Results{Events: slices.Repeat([][]byte{at(i, k, 1)}, size)}))
		}
	}
	flow("open")
	low.until("rows flow", func() bool { return low.rows() != "" })
	flow("open")
	clinic.configure("level = 0", "columns.k.level = 2")
	flow("secret")

	low.fails(fault.Refused, "kiosk has level 0")
	if strings.Contains(low.rows(), "secret") || low.at["clinic"].Next > 2*batches*size {
		t.Errorf("the kiosk has read up to %d", low.at["clinic"].Next)
	}
	high.until("it has all", func() bool { return high.at["clinic"].Next == 3*batches*size })
	if rows := high.rows(); strings.Count(rows, "open") != 2*batches*size || strings.Count(rows, "secret") != batches*size {
		t.Errorf("the doctor has %d rows", len(strings.Fields(rows)))
	}
	for _, u := range high.updates {
		if strings.Contains(printRows(u), "secret") && u.Provenance.Label.Level != 2 {
			t.Errorf("secret rows have the label %v", u.Provenance.Label)
		}
	}
}
