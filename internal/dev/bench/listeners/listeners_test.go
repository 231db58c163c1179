//go:build cgo

package listeners

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/privacy"
)

const rows = 1_000_000

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// daemon is a real one on loopback, with a labelled table of a million rows and one of ten.
type daemon struct {
	pid     int
	control *api.Client
	status  api.Status
	token   string
}

const config = `listen = "127.0.0.1:0"
mdns = false
memory_limit = "256MB"
http_listen = "127.0.0.1:0"
pg_listen = "127.0.0.1:0"
tables.large.path = "large.parquet"
tables.small.path = "small.parquet"
`

func prepare(b *testing.B) (binary, dir string) {
	dir = b.TempDir()
	db, err := oracle.Open()
	must(b, err)
	defer db.Close()
	_, err = db.Exec(fmt.Sprintf(`CREATE TABLE t AS SELECT i AS id, md5(i::TEXT) AS text, i / 7 AS ratio, (i %% 9999 / 100)::DECIMAL(9,2) AS price,
		DATE '2020-01-01' + (i %% 2000)::INT AS day, TIMESTAMP '2020-01-01' + to_seconds(i) AS moment FROM range(%d) r(i);
		COPY t TO '%s/large.parquet'; COPY (FROM t LIMIT 10) TO '%[2]s/small.parquet'`, rows, dir))
	must(b, err)
	must(b, os.WriteFile(filepath.Join(dir, "edged.toml"), []byte(config), 0o600))
	must(b, agent.Init(dir, privacy.Member{Name: "node", Level: 1}))
	return benchtest.Build(b), dir
}

func start(b *testing.B, binary, dir string) (d daemon) {
	cmd := exec.Command(binary, "run", "--dir", dir)
	must(b, cmd.Start())
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	control, err := api.NewClient(dir)
	must(b, err)
	d = daemon{pid: cmd.Process.Pid, control: control}
	for tick, end := time.Tick(20*time.Millisecond), time.Now().Add(time.Minute); ; <-tick {
		d.status, err = control.Status(b.Context())
		if err == nil || time.Now().After(end) {
			break
		}
	}
	must(b, err)
	token, err := control.CreateToken(b.Context(), api.TokenRequest{})
	must(b, err)
	d.token = token.Secret
	return d
}

// asker returns the number of rows that it has read.
type asker func(sql string) int

type counter struct{ rows int }

func (*counter) Head(api.Head) error   { return nil }
func (c *counter) Row([]*string) error { c.rows++; return nil }

func overControl(b *testing.B, d daemon) asker {
	return func(sql string) int {
		var c counter
		must(b, d.control.Query(b.Context(), api.QueryRequest{SQL: sql}, &c))
		return c.rows
	}
}

// overHTTP counts by the lines, of which so many are no rows, or for Parquet by reading the file.
func overHTTP(format string, otherLines int) func(*testing.B, daemon) asker {
	return func(b *testing.B, d daemon) asker {
		db, err := oracle.Open()
		must(b, err)
		b.Cleanup(func() { db.Close() })
		return func(sql string) (count int) {
			req, err := http.NewRequest(http.MethodPost, "http://"+d.status.HTTPListen+"/v1/query?format="+format, strings.NewReader(sql))
			must(b, err)
			req.Header.Set("Authorization", "Bearer "+d.token)
			resp, err := http.DefaultClient.Do(req)
			must(b, err)
			defer resp.Body.Close()
			if format == "parquet" {
				file, err := os.Create(filepath.Join(b.TempDir(), "answer.parquet"))
				must(b, err)
				defer file.Close()
				_, err = io.Copy(file, resp.Body)
				must(b, err)
				must(b, db.QueryRow("SELECT count(DISTINCT id) FROM '"+file.Name()+"'").Scan(&count))
				return count
			}
			lines := bufio.NewScanner(resp.Body)
			for lines.Scan() {
				count++
			}
			must(b, lines.Err())
			return count - otherLines
		}
	}
}

func overPostgres(mode pgx.QueryExecMode) func(*testing.B, daemon) asker {
	return func(b *testing.B, d daemon) asker {
		conn, err := pgx.Connect(b.Context(), "postgres://bench:"+d.token+"@"+d.status.PGListen+"/edged?sslmode=disable")
		must(b, err)
		return func(sql string) (count int) {
			result, err := conn.Query(b.Context(), sql, mode)
			for must(b, err); result.Next(); {
				count++
			}
			must(b, result.Err())
			return count
		}
	}
}

var ways = []struct {
	name string
	open func(*testing.B, daemon) asker
}{
	{"control", overControl},
	{"json", overHTTP("json", 2)},
	{"csv", overHTTP("csv", 1)},
	{"pg-text", overPostgres(pgx.QueryExecModeSimpleProtocol)},
	{"pg-binary", overPostgres(pgx.QueryExecModeCacheStatement)},
	{"parquet", overHTTP("parquet", 0)},
}

// BenchmarkMillionRows gives each way a new daemon, and compares its peak with its size after one small query.
func BenchmarkMillionRows(b *testing.B) {
	binary, dir := prepare(b)
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			d := start(b, binary, dir)
			ask := way.open(b, d)
			ask("FROM small")
			before := benchtest.Mebibytes(b, d.pid, "VmRSS")
			must(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", d.pid), []byte("5"), 0)) // resets the peak
			for b.Loop() {
				if got := ask("FROM large"); got != rows {
					b.Fatalf("got %d rows", got)
				}
			}
			b.ReportMetric(benchtest.Mebibytes(b, d.pid, "VmHWM")-before, "MiB-more")
		})
	}
}

// BenchmarkSmallQuery takes the ways in turn, so that all meet the same machine, and reports the medians.
func BenchmarkSmallQuery(b *testing.B) {
	binary, dir := prepare(b)
	d, timed := start(b, binary, dir), ways[:len(ways)-1]
	askers, times := make([]asker, len(timed)), make([][]time.Duration, len(timed))
	for i, way := range timed {
		askers[i] = way.open(b, d)
	}
	for b.Loop() {
		for range 500 {
			for i, ask := range askers {
				began := time.Now()
				if got := ask("FROM small"); got != 10 {
					b.Fatalf("got %d rows", got)
				}
				times[i] = append(times[i], time.Since(began))
			}
		}
	}
	for i, way := range timed {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, "ms-"+way.name)
	}
}
