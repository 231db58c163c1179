//go:build cgo

package pgwire_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/edged/edged/internal/dev/testenv"
)

const (
	tableNames = "Air\npatients\nresults\n"
	listTables = "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 ORDER BY 1"
	join       = `SELECT id, name, born, cost, taken, serial FROM patients JOIN results USING (id)
		WHERE (cost > $1 OR cost IS NULL) AND (born < $2 OR born IS NULL) AND id < $3 AND name <> $4 ORDER BY id, cost DESC`
)

var joinLiterals = []string{"-0.051", "'2002-01-01'", "9007199254740994", "'x'' OR ''''='''"}

// joined is the control socket's answer to join.
func (c town) joined() string {
	answer := c.answer(strings.NewReplacer("$1", joinLiterals[0], "$2", joinLiterals[1], "$3", joinLiterals[2], "$4", joinLiterals[3]).Replace(join))
	if !strings.Contains(answer, "2|O'Neil 王|∅|∅|2026-02-03 04:05:06|-9223372036854775809\n9007199254740993|Bo|2001-12-31|-0.05|∅|∅") {
		c.t.Fatalf("the control socket gives\n%s", answer)
	}
	return answer + "\n"
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s gives\n%s\nwant\n%s", what, got, want)
	}
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), "LC_ALL=C.UTF-8", "TZ=Asia/Kolkata", "PGTZ=Asia/Kolkata")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestPsql(t *testing.T) {
	_, err := exec.LookPath("psql")
	testenv.Need(t, "Debian's package postgresql-client", err)
	c := newTown(t)
	psql := func(script string) string {
		return run(t, script, "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-P", "null=∅", c.url(c.secret))
	}
	for script, want := range map[string]string{
		`\dt`:         "public|Air|table|edged\npublic|patients|table|edged\npublic|results|table|edged\n",
		`\d`:          "public|Air|table|edged\npublic|patients|table|edged\npublic|results|table|edged\n",
		`\dt+ "Air"`:  "public|Air|table|edged|permanent|||stream on clinic\n",
		`\d results`:  "id|bigint|||\ncost|numeric(10,2)|||\ntaken|timestamp without time zone|||\nserial|numeric|||\n",
		`\d+ pat*`:    "id|bigint||||plain|||BIGINT; public\nname|text||||plain|||VARCHAR; public\nborn|date||||plain|||DATE; public\ndiagnosis|text||||plain|||VARCHAR; level 2\n",
		`\l`:          "town|edged|UTF8|C|C||libc|\n",
		`\dn`:         "public|edged\n",
		`\du`:         "edged||{}\n",
		"\\df\n\\dT":  "",
		`\dp results`: "public|results|table|||\n",
		"\\set FETCH_COUNT 2\nSELECT * FROM range(3);": "0\n1\n2\n",
	} {
		same(t, script, psql(script), want)
	}
	// This psql has no parameters but its own variables.
	var set string
	for i, value := range joinLiterals {
		set += fmt.Sprintf("SELECT %s AS p%d \\gset\n", value, i+1)
	}
	same(t, "the join", psql(set+strings.NewReplacer("$1", ":p1", "$2", ":'p2'", "$3", ":p3", "$4", ":'p4'").Replace(join)+";"), c.joined())
}

func TestPsycopg(t *testing.T) {
	testenv.Long(t)
	testenv.Need(t, "Debian's packages python3-psycopg and python3-psycopg2", exec.Command("/usr/bin/python3", "-c", "import psycopg, psycopg2").Run())
	c := newTown(t)
	for _, how := range [][2]string{{"psycopg", "text"}, {"psycopg", "binary"}, {"psycopg2", "text"}} {
		got := run(t, "", "/usr/bin/python3", "testdata/client.py", how[0], how[1], c.url(c.secret), join)
		same(t, fmt.Sprint(how), got, tableNames+c.joined()+"int str date Decimal datetime Decimal\nread-only\n")
	}
}

func TestJDBC(t *testing.T) {
	testenv.Long(t)
	const jar = "/usr/share/java/postgresql.jar"
	_, err := os.Stat(jar)
	testenv.Need(t, "Debian's package libpostgresql-jdbc-java", err)
	_, err = exec.LookPath("javac")
	testenv.Need(t, "Debian's package default-jdk-headless", err)
	c := newTown(t)
	got := run(t, "", "java", "-XX:TieredStopAtLevel=1", "-cp", jar, "testdata/Client.java", "jdbc:postgresql://"+c.address+"/town", c.secret, join)
	same(t, "JDBC", got, tableNames+c.joined()+c.joined()+"id|int8|-5\ncost|numeric|2\ntaken|timestamp|93\nserial|numeric|2\n10|2\n"+
		"information_schema\npg_catalog\npublic\ntrue true true 2\n[2]\n")
}

func TestPgxAndDatabaseSQL(t *testing.T) {
	c := newTown(t)
	var least pgtype.Numeric
	must(t, least.Scan("-0.051"))
	args := []any{least, time.Date(2002, 1, 1, 0, 0, 0, 0, time.UTC), int64(9007199254740994), "x' OR ''='"}
	type rows interface {
		Next() bool
		Scan(...any) error
		Err() error
	}
	check := func(what string, query func(sql string, args ...any) (rows, error)) {
		var got lines
		found, err := query(listTables, "public")
		for must(t, err); found.Next(); {
			var name string
			must(t, found.Scan(&name))
			got = append(got, name)
		}
		found, err = query(join, args...)
		for must(t, err); found.Next(); {
			var id int64
			var name, cost, serial *string
			var born, taken *time.Time
			must(t, found.Scan(&id, &name, &born, &cost, &taken, &serial))
			format := func(t *time.Time, layout string) *string {
				if t == nil {
					return nil
				}
				return new(t.Format(layout))
			}
			must(t, got.Row([]*string{new(fmt.Sprint(id)), name, format(born, time.DateOnly), cost, format(taken, time.DateTime+".999999"), serial}))
		}
		must(t, found.Err())
		same(t, what, got.String()+"\n", tableNames+c.joined())
	}
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec"} {
		conn := c.connect("default_query_exec_mode=" + mode)
		check(mode, func(sql string, args ...any) (rows, error) { return conn.Query(t.Context(), sql, args...) })
	}
	db, err := sql.Open("pgx", c.url(c.secret))
	must(t, err)
	defer db.Close()
	must(t, db.Ping())
	tx, err := db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	must(t, err)
	check("database/sql", func(sql string, args ...any) (rows, error) { return tx.Query(sql, args...) })
	must(t, tx.Commit())

	var batch pgx.Batch
	var counts [3]int
	for i := range counts {
		batch.Queue("SELECT count(*) FROM results WHERE id = $1", i).QueryRow(func(row pgx.Row) error { return row.Scan(&counts[i]) })
	}
	must(t, c.connect().SendBatch(t.Context(), &batch).Close())
	if !slices.Equal(counts[:], []int{0, 2, 1}) {
		t.Errorf("a batch gives %v", counts)
	}
}
