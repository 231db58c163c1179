//go:build cgo

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestAColumnThatAppearsLaterTakesTheStrictestLabel(t *testing.T) {
	t.Parallel()
	const config = "[tables.visits]\npath = 'visits/*.csv'\nlevel = 0\ncolumns.diagnosis.level = 2\ncolumns.cost.level = 1\n" +
		"[tables.notes]\npath = 'notes.jsonl'\nlevel = 0\ncolumns.diagnosis.level = 2\n"
	const note = `{"id":1,"diagnosis":"flu","meta":{"room":4}}` + "\n"
	nodes := startCluster(t, spec{name: "owner", level: 2, config: config, files: map[string]string{"visits/1.csv": "id,diagnosis,cost\n1,flu,5\n", "notes.jsonl": note}},
		spec{name: "town", level: 1})
	owner, town := nodes[0], nodes[1]
	town.answers("SELECT meta.room FROM notes", "4")
	owner.write("visits/2.csv", "id,diagnosis,cost,diagnosis2,room\n2,gout,6,secret,7\n")
	owner.write("notes.jsonl", note+`{"id":2,"diagnosis":"gout","diagnosis_code":"secret","meta":{"room":5,"diagnosis":"secret"}}`+"\n")
	refused := func() {
		town.run("query", "SELECT diagnosis2 FROM visits").fails(3, "column diagnosis2 of table visits on node owner is labelled level 2", "[tables.visits.columns.diagnosis2]")
		town.run("query", "SELECT * EXCLUDE (diagnosis) FROM visits").fails(3)
		town.run("query", "SELECT diagnosis_code FROM notes").fails(3)
		town.run("query", "SELECT meta FROM notes").fails(3)
		town.answers("SELECT sum(id), sum(cost) FROM visits", "3,11")
	}
	refused()
	owner.restart()
	town.awaitPeer("owner", true)
	refused()
	owner.run("status").says("takes its strictest label (level 2)", "diagnosis2, room")

	owner.reload(config + "[tables.visits.columns.room]\nlevel = 0\n[tables.visits.columns.diagnosis2]\nlevel = 2\n")
	town.answers("SELECT max(room) FROM visits", "7")
	refused()

	// A damaged list of the first columns opens none.
	lists, err := filepath.Glob(filepath.Join(owner.dir, "state", "columns", "visits*"))
	if err != nil || len(lists) != 1 {
		t.Fatalf("the lists are %q, %v", lists, err)
	}
	must(t, os.WriteFile(lists[0], nil, 0o600))
	owner.reload(config)
	town.run("query", "SELECT id FROM visits").fails(3)
	owner.run("status").says(lists[0] + " is damaged")
}

func TestASchemaGoesOnlyToThoseWhoSatisfyItsLabel(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const config = "http_listen = '127.0.0.1:0'\n[tables.people]\npath = 'people.csv'\n" +
		"[tables.notes]\npath = 'notes.jsonl'\nlevel = 0\ncolumns.calls.level = 2\n" +
		"[tables.visits]\npath = 'visits.csv'\n" + wardRule +
		"[tables.tally]\npath = 'people.csv'\n[[tables.tally.release]]\nlevel = 0\naggregates = ['count(*)']\nmin_rows = 2\n" +
		"[streams.beats]\nschema = { secret_time = 'TIMESTAMPTZ' }\ntime = 'secret_time'\n"
	nodes := startCluster(t, spec{name: "owner", level: 2, config: config, files: map[string]string{
		"people.csv":  "secret-ann,secret-flu\nbob,gout\ncid,rash\n",
		"notes.jsonl": `{"id":1,"calls":{"secret-ann":3}}` + "\n",
		"visits.csv":  strings.Replace(wardVisits, "id,", "secret_id,", 1),
	}}, spec{name: "town"}, spec{name: "doctor", level: 2})
	owner, town, doctor := nodes[0], nodes[1], nodes[2]
	discreet := func(r result) result {
		t.Helper()
		if strings.Contains(r.stdout+r.stderr, "secret") {
			t.Errorf("edged %q shows %s%s", r.args, r.stdout, r.stderr)
		}
		return r
	}
	for _, table := range []string{"people", "notes", "visits", "tally", "beats"} {
		discreet(town.run("tables", table, "--format", "json")).ok()
		discreet(town.run("query", "FROM "+table)).fails(3, "labelled level 2")
		discreet(town.run("query", "DESCRIBE "+table))
		discreet(town.run("explain", "--as", "doctor", "FROM "+table))
	}
	discreet(town.run("query", "SELECT secre_id FROM visits")).fails(3, "count(*), avg(cost) by ward")
	discreet(town.run("query", "SELECT calls.ann FROM notes")).fails(3, "column calls")
	discreet(town.run("query", "SELECT calls.* FROM notes")).fails(3, "column calls")
	discreet(town.run("watch", "SELECT count(*) FROM beats [RANGE 1 MINUTE SLIDE 1 MINUTE]")).fails(3, "stream beats on node owner is labelled level 2")
	town.answers("SELECT id FROM notes", "1")
	town.answers("SELECT count(*) FROM tally", "2")
	town.answers(byWard, "east,20,210|west,10,255")
	if got := town.run("tables", "--format", "csv").ok(); !strings.Contains(got, "people,table,owner,2,,") {
		t.Errorf("the town is not shown that the table exists:\n%s", got)
	}
	if found := slices.Concat(town.holds("secret-"), town.holds("secret_")); found != nil {
		t.Errorf("the town keeps a hidden name in %q", found)
	}

	// A token below its node's level is shown no more than a member at its own.
	low := bearer{t, "http://" + owner.status().HTTPListen, strings.TrimSpace(owner.run("token", "--level", "0").ok())}
	if got := low.get("/v1/tables"); strings.Contains(got, "secret") || !strings.Contains(got, `"people"`) {
		t.Errorf("the token is shown %s", got)
	}

	// A user is shown all that it may see, whichever node it reaches first.
	ana := newNode(t, spec{name: "ana"})
	ana.run("join", owner.invite(spec{name: "ana", level: 2}, "--user")).ok()
	ana.answers(`SELECT min("secret-ann") FROM people`, "bob", "--node", "town")
	ana.answers(`SELECT calls."secret-ann" FROM notes`, "3", "--node", "town")

	owner.run("member set", "town", "--level", "2").ok()
	eventually(t, "the town is shown the columns", func() bool { return strings.Contains(town.run("tables", "people").stdout, "secret-ann") })
	owner.stop()
	doctor.restart()
	if got := doctor.run("tables", "notes").ok(); !strings.Contains(got, "secret-ann") {
		t.Errorf("with the owner down, the doctor is shown %s", got)
	}
}

// bearer is a client of a node's HTTP listener.
type bearer struct {
	t          *testing.T
	url, token string
}

func (b bearer) get(path string) string {
	req, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, b.url+path, nil)
	must(b.t, err)
	req.Header.Set("Authorization", "Bearer "+b.token)
	resp, err := http.DefaultClient.Do(req)
	must(b.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(b.t, err)
	return string(body)
}
