//go:build cgo

package pgwire_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	pg "github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
	"github.com/edged/edged/privacy"
)

func (c town) raw() *raw { return dial(c.t, c.address).login(c.secret) }

func TestExtendedQueries(t *testing.T) {
	c := newTown(t).raw()
	c.expect("ParseComplete Params[20 1082 25] Columns[name:25 $3:25] I",
		&pg.Parse{Name: "s", Query: "SELECT name, $3 FROM patients WHERE id >= $1 AND born IS DISTINCT FROM $2 ORDER BY id"}, &pg.Describe{ObjectType: 'S', Name: "s"}, &pg.Sync{})
	bind := func(portal, id string) *pg.Bind {
		return &pg.Bind{DestinationPortal: portal, PreparedStatement: "s", Parameters: [][]byte{[]byte(id), []byte("2020-01-01"), []byte(portal)}}
	}
	c.expect("BEGIN T", &pg.Query{String: "BEGIN"})
	c.expect("BindComplete BindComplete Ann|a PortalSuspended Bo|b SELECT 1 T", bind("a", "1"), bind("b", "3"), &pg.Execute{Portal: "a", MaxRows: 1}, &pg.Execute{Portal: "b", MaxRows: 2}, &pg.Sync{})
	c.expect("O'Neil 王|a Bo|a SELECT 2 SELECT 0 T", &pg.Execute{Portal: "a"}, &pg.Execute{Portal: "a"}, &pg.Sync{})
	c.expect("42P03 E ROLLBACK I 34000 I", bind("a", "1"), &pg.Sync{}, &pg.Query{String: "ROLLBACK"}, &pg.Execute{Portal: "a"}, &pg.Sync{})

	// An error voids all up to the Sync, and no more.
	c.expect("ParseComplete BindComplete 42P01 I BindComplete Columns[name:25 $3:25] Bo| SELECT 1 I",
		&pg.Parse{Query: "FROM nowhere"}, &pg.Bind{}, &pg.Execute{}, bind("", "1"), &pg.Execute{}, &pg.Query{String: "SELECT 1"}, &pg.Sync{},
		bind("", "3"), &pg.Describe{ObjectType: 'P'}, &pg.Execute{}, &pg.Sync{})
	c.expect("ParseComplete Params[] NoData BindComplete NoData EmptyQueryResponse I",
		&pg.Parse{}, &pg.Describe{ObjectType: 'S'}, &pg.Bind{}, &pg.Describe{ObjectType: 'P'}, &pg.Execute{}, &pg.Sync{})
	formats := bind("", "1")
	formats.ParameterFormatCodes = []int16{1}
	c.expect("22P03 I 08P01 I 42P05 I 42601 I", formats, &pg.Sync{}, &pg.Bind{PreparedStatement: "s"}, &pg.Sync{},
		&pg.Parse{Name: "s"}, &pg.Sync{}, &pg.Parse{Query: "SELECT 1; SELECT 2"}, &pg.Sync{})
	c.expect("CloseComplete 26000 I", &pg.Close{ObjectType: 'S', Name: "s"}, bind("", "1"), &pg.Sync{})

	// JDBC reads later rows by the columns of an earlier portal.
	field := func(name string) *pg.Bind {
		return &pg.Bind{PreparedStatement: "f", Parameters: [][]byte{[]byte(name)}}
	}
	c.expect("ParseComplete BindComplete Columns[v:23] BindComplete 0A000 I BindComplete Columns[v:25] x SELECT 1 I",
		&pg.Parse{Name: "f", Query: "SELECT struct_extract({a: 1, b: 'x'}, $1) AS v", ParameterOIDs: []uint32{25}}, field("a"), &pg.Describe{ObjectType: 'P'},
		field("b"), &pg.Execute{}, &pg.Sync{}, field("b"), &pg.Describe{ObjectType: 'P'}, &pg.Execute{}, &pg.Sync{})

	c.send(&pg.Parse{Name: "s", Query: "SHOW ALL"}, &pg.Flush{})
	if got := c.next(); got != "ParseComplete" {
		t.Errorf("a Flush gives %s", got)
	}
	c.expect("DEALLOCATE I 26000 I", &pg.Query{String: "DEALLOCATE s"}, &pg.Query{String: "DEALLOCATE s"})
}

func TestStatementsAndPortalsAreLimited(t *testing.T) {
	c := newTown(t).raw()
	fills := func(want int, message func(name string) pg.FrontendMessage) {
		t.Helper()
		var messages []pg.FrontendMessage
		for i := range want + 1 {
			messages = append(messages, message(fmt.Sprint(i)))
		}
		c.send(append(messages, &pg.Sync{})...)
		if got := c.until(1); strings.Count(got, "Complete") != want || !strings.HasSuffix(got, "54000 I") {
			t.Errorf("%d were taken, and then came %s", strings.Count(got, "Complete"), got[max(0, len(got)-20):])
		}
	}
	fills(1024, func(name string) pg.FrontendMessage { return &pg.Parse{Name: name, Query: "SELECT 1"} })
	fills(64, func(name string) pg.FrontendMessage { return &pg.Bind{DestinationPortal: name, PreparedStatement: "0"} })
	c.expect("DISCARD ALL I", &pg.Query{String: "DISCARD ALL"})
	fills(20, func(name string) pg.FrontendMessage {
		return &pg.Parse{Name: name, Query: "SELECT '" + strings.Repeat("x", 200<<10) + "'"}
	})
	c.expect("54000 I", &pg.Parse{Name: strings.Repeat("n", 256)}, &pg.Sync{})
}

func (c town) awaitQueries(want int) {
	c.t.Helper()
	meshtest.Eventually(c.t, fmt.Sprint(want, " queries run"), func() bool { return c.status().Queries == want })
}

func TestWhatEndsAQuery(t *testing.T) {
	town := newTown(t)
	start := func(c *raw) *raw {
		c.send(&pg.Parse{Query: endless}, &pg.Bind{}, &pg.Execute{}, &pg.Sync{})
		town.awaitQueries(1)
		return c
	}
	c := start(town.raw())
	cancel := func(secret []byte) {
		other := dial(t, town.address)
		other.send(&pg.CancelRequest{ProcessID: c.key.ProcessID, SecretKey: secret})
		other.ends("")
	}
	cancel([]byte{^c.key.SecretKey[0], 0, 0, 0})
	cancel(append(c.key.SecretKey, 0))
	town.awaitQueries(1)
	cancel(c.key.SecretKey)
	if got := c.until(1); got != "ParseComplete BindComplete 57014 I" {
		t.Errorf("a cancelled query gives %s", got)
	}
	town.awaitQueries(0)
	// It does not wait for the next query.
	cancel(c.key.SecretKey)
	c.expect("Columns[a:23] 1 SELECT 1 I", &pg.Query{String: "SELECT 1 AS a"})

	start(c).Close()
	town.awaitQueries(0)

	secret := town.token("brief", 0)
	busy, waiting, paused := start(dial(t, town.address).login(secret)), dial(t, town.address).login(secret), dial(t, town.address).login(secret)
	paused.expect("BEGIN DECLARE CURSOR T", &pg.Query{String: "BEGIN; DECLARE c CURSOR FOR FROM results"})
	_, err := town.control.RevokeToken(t.Context(), api.RevokeRequest{Name: "brief"})
	must(t, err)
	busy.ends("ParseComplete BindComplete FATAL 28P01")
	waiting.ends("FATAL 28P01")
	paused.ends("FATAL 28P01")
	town.awaitQueries(0)

	c = start(town.raw())
	must(t, town.Stop("clinic"))
	c.ends("ParseComplete BindComplete FATAL 57P01")
}

func TestALoweredNodeGivesNoMoreOfWhatItsPortalsHold(t *testing.T) {
	clinic := newTown(t)
	lab, err := clinic, error(nil)
	lab.control, err = api.NewClient(lab.Dir("lab"))
	must(t, err)
	lab.address, lab.secret = lab.status().PGListen, lab.token("full", 1)
	rows, plan := lab.raw(), lab.raw()
	rows.expect("BEGIN DECLARE CURSOR Columns[id:20] 1 FETCH 1 T", &pg.Query{String: "BEGIN; DECLARE c CURSOR FOR SELECT id FROM results ORDER BY id; FETCH c"})
	plan.expect("BEGIN T ParseComplete BindComplete Columns[QUERY PLAN:25] T",
		&pg.Query{String: "BEGIN"}, &pg.Parse{Query: "EXPLAIN ANALYZE FROM results"}, &pg.Bind{}, &pg.Describe{ObjectType: 'P'}, &pg.Sync{})
	_, err = clinic.control.SetMember(t.Context(), api.SetRequest{Name: "lab", Level: new(privacy.Level(0))})
	must(t, err)
	meshtest.Eventually(t, "the lab is lowered", func() bool { return lab.status().Level == 0 })
	rows.expect("Columns[id:20] 42501 E", &pg.Query{String: "FETCH c"})
	plan.expect("42501 E", &pg.Execute{}, &pg.Sync{})
}

func TestALongAnswerStreamsAndCanBeCancelled(t *testing.T) {
	c := newTown(t).connect()
	rows, err := c.Query(t.Context(), "SELECT i, repeat('x', 200) FROM range(200000) t(i)")
	must(t, err)
	count := 0
	for ; rows.Next(); count++ {
		if count == 10 {
			must(t, c.PgConn().CancelRequest(context.Background()))
		}
	}
	hasCode(t, "the rows", rows.Err(), "57014")
	if count >= 200000 {
		t.Errorf("all %d rows came", count)
	}
	c.gives("1", "SELECT 1")
}

func TestTLS(t *testing.T) {
	cert, key := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	public, private := mqtttest.SelfSigned(t, "127.0.0.1")
	must(t, os.WriteFile(cert, []byte(public), 0o600))
	must(t, os.WriteFile(key, []byte(private), 0o600))
	town := newTownWith(t, fmt.Sprintf("tls_cert = %q\ntls_key = %q\n", cert, key))
	c := town.connect("sslmode=verify-full", "sslrootcert="+cert)
	c.gives("4", "SELECT count(*) FROM results")
	go func() {
		town.awaitQueries(1)
		_ = c.PgConn().CancelRequest(t.Context())
	}()
	c.fails("57014", endless)

	_, err := pgconn.Connect(t.Context(), town.url(town.secret, "sslmode=disable"))
	hasCode(t, "a login in the clear", err, "28000")
	_, err = pgconn.Connect(t.Context(), town.url(town.secret+"x", "sslmode=require"))
	hasCode(t, "a wrong token", err, "28P01")

	early := dial(t, town.address)
	early.send(&pg.SSLRequest{}, hello())
	early.ends("FATAL 08P01")
}
