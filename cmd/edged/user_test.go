//go:build cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/user"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestAClearedUserEntersAtALowNode(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	clinic, doctor, kiosk := startClinic(t)
	ana, tom := clinic.admitUser(spec{name: "ana", level: 3}), clinic.admitUser(spec{name: "tom"})
	const diagnoses = "SELECT diagnosis FROM visits JOIN wards USING (ward) WHERE beds = 4"
	for _, entry := range [][]string{{"--node", "kiosk"}, {"--node", "doctor"}, nil} {
		if got := ana.run("query", append(entry, "--format", "csv", diagnoses)...); got.ok() != "diagnosis\nsecret-flu\n" || got.stderr != "" {
			t.Errorf("with %v, ana got %q, and was told %q", entry, got.stdout, got.stderr)
		}
	}
	ana.run("query", "--node", "kiosk", "SELECT diagnosis::INT FROM visits").fails(1, "secret-")
	if got := ana.run("explain", "--analyze", "--node", "kiosk", diagnoses).ok(); !strings.Contains(got, "measured") || !strings.Contains(got, "ruled out kiosk") {
		t.Errorf("the plan is\n%s", got)
	}
	type entry struct{ To, Requester string }
	sent := rows[entry](clinic.run("audit", "--format", "json"))
	if !slices.Contains(sent, entry{"doctor", "ana"}) || slices.ContainsFunc(sent, func(e entry) bool { return e.To == "kiosk" || e.Requester != "ana" }) {
		t.Errorf("the clinic's audit log is %v", sent)
	}

	tom.run("query", "--node", "doctor", diagnoses).fails(3, "tom has level 0, below 3", "edged member set tom --level 3")
	released := tom.run("query", "--format", "csv", "SELECT ward, avg(cost) AS mean FROM visits GROUP BY ward")
	released.says("warning: the answer is released")
	if released.ok() != "ward,mean\neast,15.0\n" {
		t.Errorf("tom got %q", released.stdout)
	}
	ana.run("explain", "--as", "tom", diagnoses).fails(3, "tom has level 0")
	tom.run("explain", "--node", "kiosk", "--as", "ana", diagnoses).ok()
	if got := tom.run("tables", "visits", "--format", "csv").ok(); !strings.Contains(got, `diagnosis,VARCHAR,clinic,3,"","ana,clinic,doctor"`) {
		t.Errorf("the columns are\n%s", got)
	}

	doctor.stop()
	clinic.stop()
	kiosk.awaitPeer("clinic", false)
	kiosk.awaitPeer("doctor", false)
	ana.run("query", diagnoses).fails(4, "clinic is down", "doctor is down")
	if got := ana.run("tables", "--format", "csv").ok(); !strings.Contains(got, ",down\nwards,") || !strings.HasSuffix(got, ",ready\n") {
		t.Errorf("the tables are\n%s", got)
	}
	kiosk.stop()
	if found := kiosk.holds("secret"); found != nil {
		t.Errorf("the kiosk has the marker in %q", found)
	}
}

const endlessQuery = "SELECT count(*) FROM t WHERE sleep_ms(600000 + k) IS NULL"

func (n *node) awaitQueries(want int) {
	n.t.Helper()
	eventually(n.t, fmt.Sprint(n.name, " runs ", want, " queries"), func() bool { return n.status().Queries == want })
}

func TestAUsersQueriesFollowItsCertificate(t *testing.T) {
	t.Parallel()
	hub := startCluster(t, holder("hub", 1, "", "k\n1\n"))[0]
	ana := hub.admitUser(spec{name: "ana"})
	ana.run("query", "FROM t").fails(3, "ana has level 0")
	hub.run("member set", "ana", "--level", "2").ok()
	ana.run("query", "FROM t").ok()
	hub.run("member set", "ana", "--level", "1").ok()
	ana.run("query", "FROM t").ok() // A loss while it was away ends nothing.

	interrupted := ana.command("query", endlessQuery).start()
	hub.awaitQueries(1)
	interrupted.signal(os.Interrupt).wait().fails(1, "interrupted")
	hub.awaitQueries(0)

	lowered := ana.command("query", endlessQuery).start()
	hub.awaitQueries(1)
	hub.run("member set", "ana", "--level", "0").ok()
	lowered.wait().fails(3, "ana lost a level or a tag")
	hub.awaitQueries(0)
	ana.run("query", "FROM t").fails(3, "ana has level 0")

	hub.run("member set", "ana", "--level", "1").ok()
	revoked := ana.command("query", endlessQuery).start()
	hub.awaitQueries(1)
	hub.run("member revoke", "ana").ok()
	revoked.wait().fails(3, "ana was revoked")
	hub.awaitQueries(0)
	hub.stop()
	ana.run("tables").fails(3, "ana was revoked", "ask for an invitation")
}

func TestAUsersQueriesRunSideBySide(t *testing.T) {
	t.Parallel()
	hub := startCluster(t, holder("hub", 1, "", "k\n1\n"))[0]
	ana := hub.admitUser(spec{name: "ana", level: 1})
	var held []*process
	for range mesh.MaxCommands {
		held = append(held, ana.command("query", endlessQuery).start())
	}
	hub.awaitQueries(len(held))
	var waiting []*process
	for i := range 4 {
		waiting = append(waiting, ana.command("query", "--format", "csv", fmt.Sprintf("SELECT k + %d AS n FROM t", i)).start())
		waiting[i].awaitLog("waiting for one of this user's 16 running commands")
	}
	held[0].signal(os.Interrupt)
	held[1].kill()
	for i, p := range waiting {
		if got := p.wait().ok(); got != fmt.Sprintf("n\n%d\n", i+1) {
			t.Errorf("query %d got %q", i, got)
		}
	}
	for _, p := range held[2:] {
		p.signal(os.Interrupt).wait().fails(1, "interrupted")
	}
}

// impatient interrupts its query at the first row.
type impatient struct {
	interrupt func()
	rows      int
}

func (*impatient) Head(api.Head) error { return nil }

func (p *impatient) Row([]*string) error {
	p.rows++
	p.interrupt()
	return nil
}

func TestAUserCanInterruptThePrinting(t *testing.T) {
	t.Parallel()
	ana := startCluster(t, spec{name: "hub"})[0].admitUser(spec{name: "ana"})
	service, err := user.Open(ana.dir, "", func(warning string) { t.Error(warning) })
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &impatient{interrupt: cancel}
	if err := service.Query(ctx, api.QueryRequest{SQL: "FROM range(3)"}, out); !errors.Is(err, context.Canceled) || out.rows != 1 {
		t.Errorf("got %v after %d rows", err, out.rows)
	}
}

func TestAUserWithoutCgoGetsALargeAnswer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	binary := buildWithoutCgo(t)
	hub := startCluster(t, holder("hub", 1, "", "k\n1\n2\n"))[0]
	ana := hub.admitUser(spec{name: "ana", level: 1})
	p := ana.command("query", "--format", "csv", "SELECT sha256(i || '' || k) FROM t, range(150000) r(i)")
	p.cmd.Path = binary
	if lines := strings.Count(p.start().wait().ok(), "\n"); lines != 300_001 {
		t.Errorf("the answer has %d lines", lines)
	}
	ana.wantPrivateState()
}
