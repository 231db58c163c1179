//go:build cgo

package pgwire_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed"
)

var files = map[string]string{
	"patients.csv": "id,name,born,diagnosis\n1,Ann,1970-03-04,flu\n2,O'Neil 王,,gout\n9007199254740993,Bo,2001-12-31,\n",
	"visits.csv":   "ward,cost\na,1\na,2\nb,3\n",
	"results.csv": "id,cost,taken,serial\n1,12.50,2026-01-02 03:04:05.678901,170141183460469231731687303715884105727\n" +
		"2,,2026-02-03 04:05:06,-9223372036854775809\n9007199254740993,-0.05,,\n1,1.00,2020-01-01 00:00:00,0\n",
}

const clinicConfig = `
pg_listen = "127.0.0.1:0"
tables.patients = { path = "patients.csv", level = 0, columns.diagnosis.level = 2 }
streams.Air = { level = 0, schema = { ts = "TIMESTAMP", v = "DOUBLE" } }
`

const labConfig = `
pg_listen = "127.0.0.1:0"
tables.results = { path = "results.csv", level = 0, columns.cost.type = "DECIMAL(10,2)", columns.serial.type = "HUGEINT" }
`

// town is a clinic at level 2, whose listener is the one in use, and a lab at level 1.
type town struct {
	*testbed.Cluster
	t       *testing.T
	control *api.Client
	// address is the listener's, and secret that of a token at the clinic's level.
	address, secret string
}

func newTown(t *testing.T) town { return newTownWith(t, "") }

// newTownWith adds to the clinic's config.
func newTownWith(t *testing.T, config string) town {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cluster, err := testbed.Up(t.Context(), testbed.Topology{Dir: dir, Nodes: []testbed.Node{
		{Name: "clinic", Level: 2, Config: config + clinicConfig}, {Name: "lab", Level: 1, Config: labConfig},
	}}, testbed.Options{Dir: filepath.Join(dir, "town")})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	c := town{Cluster: cluster, t: t}
	c.control, err = api.NewClient(c.Dir("clinic"))
	must(t, err)
	c.address, c.secret = c.status().PGListen, c.token("full", 2)
	return c
}

func (c town) status() api.Status {
	status, err := c.control.Status(c.t.Context())
	must(c.t, err)
	return status
}

func (c town) token(name string, level privacy.Level) string {
	token, err := c.control.CreateToken(c.t.Context(), api.TokenRequest{Name: name, Level: &level})
	must(c.t, err)
	return token.Secret
}

// url takes options such as "sslmode=disable".
func (c town) url(secret string, options ...string) string {
	return fmt.Sprintf("postgres://ann:%s@%s/town?%s", secret, c.address, strings.Join(append(options, "connect_timeout=60"), "&"))
}

// client is a connection that keeps its notices.
type client struct {
	*pgx.Conn
	t       *testing.T
	notices *[]string
}

func (c town) connect(options ...string) client { return c.connectAs(c.secret, options...) }

func (c town) connectAs(secret string, options ...string) client {
	c.t.Helper()
	config, err := pgx.ParseConfig(c.url(secret, options...))
	must(c.t, err)
	notices := new([]string)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { *notices = append(*notices, n.Message) }
	conn, err := pgx.ConnectConfig(c.t.Context(), config)
	must(c.t, err)
	c.t.Cleanup(func() { conn.PgConn().Conn().Close() })
	return client{conn, c.t, notices}
}

// lines gathers rows, with | between values and ∅ for NULL.
type lines []string

func (*lines) Head(api.Head) error { return nil }

func (l *lines) Row(row []*string) error {
	var values []string
	for _, value := range row {
		if value == nil {
			value = new("∅")
		}
		values = append(values, *value)
	}
	*l = append(*l, strings.Join(values, "|"))
	return nil
}

func (l *lines) add(rows [][][]byte) {
	for _, raw := range rows {
		row := make([]*string, len(raw))
		for i, value := range raw {
			if value != nil {
				row[i] = new(string(value))
			}
		}
		_ = l.Row(row)
	}
}

func (l lines) String() string { return strings.Join(l, "\n") }

// answer is that of the control socket.
func (c town) answer(sql string) string {
	c.t.Helper()
	var got lines
	must(c.t, c.control.Query(c.t.Context(), api.QueryRequest{SQL: sql}, &got))
	return got.String()
}

// ask sends a simple query, or an extended one if it has parameters, which go as text with no type.
func (c client) ask(sql string, params ...string) (string, error) {
	var got lines
	if len(params) > 0 {
		var values [][]byte
		for _, p := range params {
			values = append(values, []byte(p))
			if p == "∅" {
				values[len(values)-1] = nil
			}
		}
		result := c.PgConn().ExecParams(c.t.Context(), sql, values, nil, nil, nil).Read()
		got.add(result.Rows)
		return got.String(), result.Err
	}
	results, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll()
	for _, result := range results {
		got.add(result.Rows)
	}
	return got.String(), err
}

func (c client) gives(want, sql string, params ...string) {
	c.t.Helper()
	if got, err := c.ask(sql, params...); err != nil || got != want {
		c.t.Errorf("%.200s %.80q\ngives %q, %v\nwant  %q", sql, params, got, err, want)
	}
}

func (c client) fails(code, sql string, params ...string) pgconn.PgError {
	c.t.Helper()
	_, err := c.ask(sql, params...)
	return hasCode(c.t, fmt.Sprintf("%.200s %.80q", sql, params), err, code)
}

func hasCode(t *testing.T, what string, err error, code string) pgconn.PgError {
	t.Helper()
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != code {
		t.Errorf("%s\ngives %v, want SQLSTATE %s", what, err, code)
		return pgconn.PgError{}
	}
	return *e
}
