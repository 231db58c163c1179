//go:build cgo

package tables

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/dev/testenv"
)

// shell is an sqlite3 that stays open.
type shell struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (f *folder) sqlite(name string) *shell {
	program, err := exec.LookPath("sqlite3")
	testenv.Need(f, "sqlite3", err)
	s := &shell{Cmd: exec.Command(program, "-batch", f.path(name))}
	s.in, err = s.StdinPipe()
	must(f, err)
	out, err := s.StdoutPipe()
	must(f, err)
	s.out, s.Stderr = bufio.NewReader(out), s.Stdout
	must(f, s.Start())
	f.Cleanup(s.kill)
	return s
}

func (s *shell) kill() {
	_ = s.Process.Kill() // it may have ended
	_ = s.Wait()
}

func (s *shell) quit() {
	s.in.Close()
	_ = s.Wait() // do has reported any failure
}

// do runs statements, and returns the first error that sqlite3 prints.
func (s *shell) do(sql string) (failure error) {
	if _, err := fmt.Fprintf(s.in, "%s\n.print done\n", sql); err != nil {
		return err
	}
	for {
		line, err := s.out.ReadString('\n')
		if err != nil || line == "done\n" {
			return cmp.Or(failure, err)
		}
		if failure == nil && strings.Contains(line, "rror") {
			failure = fmt.Errorf("sqlite3: %s", line)
		}
	}
}

func (f *folder) database(name, sql string) {
	f.Helper()
	s := f.sqlite(name)
	must(f, s.do(sql))
	s.quit()
}

func (f *folder) names() []string {
	names, err := filepath.Glob(f.path("*"))
	must(f, err)
	return names
}

func TestSQLiteValuesStayAsTheyAre(t *testing.T) {
	t.Parallel()
	const odd = "a?mode=rwc#%41 'b.db"
	f := newFolder(t, open(t), "path = 'a*'\ntable = 'none'", nil)
	f.database(odd, `
		CREATE TABLE plain(i INTEGER, r REAL, s TEXT, b BLOB, d DATE, ts DATETIME, empty INTEGER, twice AS (r * 2));
		INSERT INTO plain VALUES (9223372036854775807, 0.1, '007', x'00ff22', '2026-04-25', '2026-04-25 13:05:00', NULL), (-1, 2, '', x'', NULL, '2026-04-26T00:00:00.5', NULL);
		CREATE TABLE loose(late INTEGER, word INTEGER, big, d DATE, fine DATETIME, b, inf);
		INSERT INTO loose VALUES (1, 1, 9007199254740993, '25/04/26', '2026-04-25 13:05:00.123456789', x'ff', 9e999), (1.6, 'off', 0.5, '01/02/2026', NULL, 'a', 1e300);
		CREATE TABLE "x""; DROP TABLE plain; --"("a"" FROM plain --", "select"); INSERT INTO "x""; DROP TABLE plain; --" VALUES (1, 'a' || char(0) || 'b');
		CREATE VIEW minutes AS SELECT '2026-04-25 13:05' AS t;
		CREATE VIEW v AS SELECT s AS "S" FROM plain;
		CREATE VIEW sorted AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT count(DISTINCT i || printf('%.500c', 'x')) AS n FROM n;
		CREATE TABLE none(k INTEGER); CREATE TABLE broken(s); INSERT INTO broken VALUES ('a'), (CAST(x'e9' AS TEXT));`)
	for _, tc := range []struct{ settings, want string }{
		{"table = 'PLAIN'", `i BIGINT,r DOUBLE,s VARCHAR,b BLOB,d DATE,ts TIMESTAMP,empty "NULL",twice DOUBLE: ` +
			`9223372036854775807,0.1,007,\x00\xFF\x22,2026-04-25,2026-04-25 13:05:00,NULL,0.2|-1,2.0,,,NULL,2026-04-26 00:00:00.5,NULL,4.0`},
		{"table = 'loose'", `late DOUBLE,word VARCHAR,big VARCHAR,d VARCHAR,fine VARCHAR,b BLOB,inf DOUBLE: ` +
			`1.0,1,9007199254740993,25/04/26,2026-04-25 13:05:00.123456789,\xFF,inf|1.6,off,0.5,01/02/2026,NULL,a,1e+300 NOTE …row 2: "off" makes column "word" text…column "big"…column "b" has bytes…`},
		{"table = 'loose'\nnulls = ['off']", "late DOUBLE,word BIGINT,…"},
		{"table = 'loose'\ncolumns.late.type = 'INTEGER'", `unavailable: …row 2: "1.6" would be rounded…`},
		{"table = 'loose'\ncolumns.d.type = 'DATE'", `unavailable: …row 1: "25/04/26" is no date…`},
		{`table = 'x"; DROP TABLE plain; --'`, `a" FROM plain -- BIGINT,select VARCHAR: 1,a` + "\x00b"},
		{"table = 'v'", "S VARCHAR: 007|"},
		{"table = 'minutes'", "t TIMESTAMP: 2026-04-25 13:05:00"},
		{"table = 'sorted'", "n BIGINT: 5000"},
		{"table = 'none'", `k "NULL": `},
		{"table = 'broken'", "unavailable: …not UTF-8…row 2…"},
		{"table = 'gone'", `unavailable: its SQLite file has no such table; set table: …"loose" "minutes" "none" "plain"…`},
		{"table = 'v'\nlevel = 0\ncolumns.other.level = 3", "unavailable: …lacks the labelled column…"},
		{"", "unavailable: …an SQLite database; set table…"},
	} {
		must(t, f.configure("path = 'a*'\n"+tc.settings))
		f.is(tc.want)
	}
	f.database("b.db", "CREATE TABLE v(extra, s); INSERT INTO v VALUES (1, 'b');")
	must(t, f.configure("path = '*.db'\ntable = 'v'"))
	f.is("S VARCHAR,extra BIGINT: 007,NULL|,NULL|b,1 NOTE …b.db has no column \"extra\"…")
	f.write("c.db", "k\n1\n")
	f.is("unavailable: one of its files is not an SQLite database: c.db…")
}

// The writer sets no timeout, so any lock of ours that is in its way fails the test.
func TestSQLiteWhileAnotherProgramWrites(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, mode := range []string{"delete", "persist", "wal"} {
		t.Run(mode, func(t *testing.T) {
			f := newFolder(t, open(t), "path = '*'\ntable = 'accounts'", nil)
			w := f.sqlite("a.db")
			must(t, w.do("PRAGMA journal_mode = "+mode+`; PRAGMA synchronous = off; PRAGMA wal_autocheckpoint = 20;
				CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance, turn); INSERT INTO accounts SELECT value, 10, 0 FROM generate_series(1, 3000);`))
			meanwhile(t, func(i int) error {
				return w.do(fmt.Sprintf("BEGIN; UPDATE accounts SET balance = balance - 1, turn = %d WHERE id = 1; UPDATE accounts SET balance = balance + 1 WHERE id = %d; COMMIT;", i, 3000-i%1500))
			})
			for seen := map[string]bool{}; len(seen) < 8 && !t.Failed(); {
				got := f.ask("SELECT count(*), sum(balance), max(turn) FROM t")
				seen[got] = true
				if !strings.HasPrefix(got, "3000,30000,") {
					t.Fatal(got)
				}
			}
		})
	}
}

func TestSQLiteCommitsThatAreOnlyInTheLog(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.db'\ntable = 't'", nil)
	f.database("a.db", "PRAGMA journal_mode = wal; CREATE TABLE t(k); INSERT INTO t VALUES (1);")
	// Files of ours beside it would be closed to its own program.
	f.is("k BIGINT: 1")
	if len(f.names()) != 1 {
		t.Errorf("reading left %q", f.names())
	}
	w := f.sqlite("a.db")
	must(t, w.do("INSERT INTO t VALUES (2);"))
	f.is("k BIGINT: 1|2")
	loads := f.version()
	f.is("k BIGINT: 1|2")
	if f.version() != loads {
		t.Error("our own reading was taken for a change")
	}
	must(t, w.do("PRAGMA cache_size = 1; BEGIN; INSERT INTO t SELECT 9 FROM generate_series(1, 20000);"))
	f.is("k BIGINT: 1|2")
	must(t, w.do("ROLLBACK; INSERT INTO t VALUES (3);"))
	f.is("k BIGINT: 1|2|3")
	must(t, w.do("INSERT INTO t VALUES (4);"))
	w.kill()
	f.is("k BIGINT: 1|2|3|4")

	// A copy of the file and its log has no index.
	must(t, os.Remove(f.path("a.db-shm")))
	names := f.names()
	f.is("k BIGINT: 1|2|3|4")
	if !slices.Equal(f.names(), names) {
		t.Errorf("reading left %q", f.names())
	}
}

func TestSQLiteWithAWriteThatIsNotFinished(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.db'\ntable = 't'", nil)
	w := f.sqlite("a.db")
	must(t, w.do("CREATE TABLE t(k); INSERT INTO t SELECT 1 FROM generate_series(1, 20000); BEGIN; UPDATE t SET k = 2 WHERE rowid = 1;"))
	const sum = "SELECT sum(k) FROM t"
	if got := f.ask(sum); got != "20000" {
		t.Error(got)
	}
	// With so small a cache, the changes reach the file before the commit.
	must(t, w.do("PRAGMA cache_size = 1; UPDATE t SET k = 2;"))
	f.is("unavailable: its SQLite file is locked…")
	w.kill()
	f.is("unavailable: …a write that was cut off…sqlite3…")
	f.database("a.db", "SELECT count(*) FROM t;")
	if got := f.ask(sum); got != "20000" {
		t.Error(got)
	}
}

// asStranger calls work as a user who may read the folder, and write nothing in it.
func (f *folder) asStranger(work func()) {
	must(f, errors.Join(os.Chmod(filepath.Dir(f.dir), 0o755), os.Chmod(f.dir, 0o555)))
	for _, name := range f.names() {
		must(f, os.Chmod(name, 0o444))
	}
	defer func() { must(f, os.Chmod(f.dir, 0o700)) }()
	if os.Getuid() == 0 {
		const nobody = 65534
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		must(f, unix.Setfsuid(nobody))
		defer func() { must(f, unix.Setfsuid(0)) }()
	}
	if os.WriteFile(f.path("probe"), nil, 0o600) == nil {
		f.Fatal("the folder can be written")
	}
	work()
}

func TestSQLiteInAReadOnlyFolder(t *testing.T) {
	t.Parallel()
	e := open(t)
	e.Set.Close()
	for _, mode := range []string{"delete", "wal"} {
		for _, end := range []func(*shell){func(*shell) {}, (*shell).quit, (*shell).kill} {
			f := newFolder(t, e, "path = 'a.db'\ntable = 't'", nil)
			w := f.sqlite("a.db")
			must(t, w.do("PRAGMA journal_mode = "+mode+"; CREATE TABLE t(k); INSERT INTO t VALUES (1), (2);"))
			end(w)
			f.asStranger(func() { f.is("k BIGINT: 1|2") })
		}
	}
}
