//go:build cgo

package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

var sites = plan.Table{SQL: "SELECT k, town FROM sites", Types: []vector.Type{vector.Bigint, vector.Varchar}}

const twoSites = "k,town\n1,Ely\n2,Rye\n"

// patientPair returns a home whose rows stay fresh until they are aged, and which waits for every check; and another node.
func patientPair(t *testing.T) (home, north *node) {
	t.Parallel()
	nodes := newCluster(t, privacy.Member{Name: "home", Level: 1}, privacy.Member{Name: "north", Level: 2})
	nodes[0].tables.timing = timing{fresh: time.Hour, mostFresh: time.Hour, retry: time.Hour, patience: time.Hour, stale: time.Minute, life: time.Hour}
	nodes[1].offer(twoSites, 0, nodes[0])
	return nodes[0], nodes[1]
}

// age makes all rows long overdue for a check.
func (n *node) age() {
	n.tables.mu.Lock()
	defer n.tables.mu.Unlock()
	for _, t := range n.tables.byKey {
		t.due, t.confirmed = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
	}
}

func (n *node) awaitChecks() {
	meshtest.Eventually(n.t, "the checks end", func() bool {
		n.tables.mu.Lock()
		defer n.tables.mu.Unlock()
		for _, t := range n.tables.byKey {
			if t.check != nil {
				return false
			}
		}
		return true
	})
}

func (n *node) wantSites(o Options, want, warning string) (*operator.Held, Meta) {
	n.t.Helper()
	held, meta, err := n.Table(n.t.Context(), sites, o)
	must(n.t, err)
	rows := strings.Split(shown(held.Rows()), "|")
	slices.Sort(rows)
	if got := strings.Join(rows, "|"); got != want || (warning == "") != (meta.Warnings == nil) || !strings.Contains(fmt.Sprint(meta.Warnings), warning) {
		n.t.Fatalf("got %s, with the warnings %q", got, meta.Warnings)
	}
	return held, meta
}

func TestATableIsLoadedOnceAndAgainOnlyIfItHasChanged(t *testing.T) {
	home, north := patientPair(t)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() { _, _, _ = home.Table(t.Context(), sites, Options{}) })
	}
	readers.Wait()
	first, _ := home.wantSites(Options{}, "1,Ely|2,Rye", "")
	if statements := home.spy.taken(); len(statements) != 1 {
		t.Fatalf("nine readers ran %q", statements)
	}

	home.age()
	same, _ := home.wantSites(Options{}, "1,Ely|2,Rye", "")
	statements := home.spy.taken()
	if same != first || len(statements) != 1 {
		t.Fatalf("a check ran %q", statements)
	}

	north.offer("k,town\n1,Rye\n2,Ely\n", 0, home)
	home.wantSites(Options{}, "1,Ely|2,Rye", "")
	home.age()
	home.wantSites(Options{}, "1,Rye|2,Ely", "")

	var many strings.Builder
	for k := range 5000 {
		fmt.Fprintf(&many, "%d,town %d\n", k, k)
	}
	north.offer(twoSites+many.String(), 0, home)
	check, err := home.spy.Explain(t.Context(), query.Request{SQL: statements[0]}, true)
	must(t, err)
	for _, f := range check.Fragments {
		if f.Measured.Rows != 1 {
			t.Errorf("a check has %s give %d rows", f.Node, f.Measured.Rows)
		}
	}
}

func TestRowsAreKeptWhileTheirSiteIsSlowOrOutOfReach(t *testing.T) {
	testenv.Long(t)
	home, north := patientPair(t)
	home.offer("k,town\n3,Hay\n", 0)
	partial := Options{AllowPartial: true}
	home.wantSites(partial, "1,Ely|2,Rye|3,Hay", "")

	home.tables.patience = time.Millisecond
	slow := make(chan struct{})
	home.spy.intercept(func(context.Context, coordinator.Statement) error { <-slow; return nil })
	home.age()
	home.wantSites(partial, "1,Ely|2,Rye|3,Hay", "table sites as they were last read: the check for changes is slow")
	close(slow)
	home.awaitChecks()
	home.wantSites(partial, "1,Ely|2,Rye|3,Hay", "")

	// After a long quiet, a site is waited for even if it was slow before.
	home.tables.patience = time.Hour
	for _, table := range home.tables.byKey {
		table.cost = 2 * time.Hour
	}
	home.offer("k,town\n3,Hay\n4,Ayr\n", 0)
	home.age()
	home.wantSites(partial, "1,Ely|2,Rye|3,Hay|4,Ayr", "")

	north.mesh.Close()
	home.age()
	home.wantSites(partial, "1,Ely|2,Rye|3,Hay|4,Ayr", "north")
	if _, _, err := home.Table(t.Context(), sites, Options{}); !isKind(err, fault.Unreachable) {
		t.Errorf("with no rows held, got %v", err)
	}
	partial.Zone = "Asia/Tokyo"
	home.wantSites(partial, "3,Hay|4,Ayr", "north")
}

func TestRowsFollowTheirLabel(t *testing.T) {
	home, north := patientPair(t)
	guest := Options{Bearer: exchange.Bearer{Token: "guest"}}
	home.wantSites(Options{}, "1,Ely|2,Rye", "")
	home.wantSites(guest, "1,Ely|2,Rye", "")
	wantRefusal := func(o Options) {
		t.Helper()
		for range 2 {
			if held, _, err := home.Table(t.Context(), sites, o); held != nil || !isKind(err, fault.Refused) {
				t.Fatalf("got %v", err)
			}
		}
	}

	north.offer(twoSites, 1, home)
	home.age()
	wantRefusal(guest)
	if _, meta := home.wantSites(Options{}, "1,Ely|2,Rye", ""); meta.Provenance.Label.Level != 1 {
		t.Errorf("the rows have the provenance %v", meta.Provenance)
	}

	north.offer(twoSites, 2, home)
	home.age()
	wantRefusal(Options{})
	if home.tables.size != 0 {
		t.Errorf("%d bytes are still held", home.tables.size)
	}
}

func TestTablesAreBoundedAndDroppedWhenUnused(t *testing.T) {
	home, _ := patientPair(t)
	home.tables.cluster.Memory = 4 << 20
	numbers := func(count int) error {
		_, _, err := home.Table(t.Context(), plan.Table{SQL: fmt.Sprintf("SELECT range FROM sites, range(%d)", count/2), Types: []vector.Type{vector.Bigint}}, Options{})
		return err
	}
	if err := numbers(1 << 20); !strings.Contains(fmt.Sprint(err), "the rows of table sites that the query joins take over 1 MiB") {
		t.Errorf("got %v", err)
	}
	must(t, numbers(1<<17))
	must(t, numbers(1<<17-2))
	if err := numbers(100); !strings.Contains(fmt.Sprint(err), "take over 2 MiB, half of memory_limit") {
		t.Errorf("got %v", err)
	}

	home.tables.life = 0
	for key, table := range home.tables.byKey {
		home.tables.expire(key, table)
	}
	if len(home.tables.byKey) != 0 || home.tables.size != 0 {
		t.Errorf("%d bytes are still held", home.tables.size)
	}
}

func TestATableWhoseTypesHaveChangedIsNotRead(t *testing.T) {
	home, north := patientPair(t)
	home.wantSites(Options{}, "1,Ely|2,Rye", "")
	north.offer("k,town\n1.5,Ely\n", 0, home)
	home.age()
	if _, _, err := home.Table(t.Context(), sites, Options{}); !errors.Is(err, ErrRetyped) {
		t.Errorf("got %v", err)
	}
}
