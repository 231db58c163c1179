//go:build cgo

package streams

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
)

// answer is the lines of a CSV file, the first of which names the columns. No value has a line break.
type answer []string

func answerOf(text []byte) answer { return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n") }

// openOracle returns a DuckDB that has run some statements.
func openOracle(t testing.TB, statements string) *oracle.Oracle {
	db, err := oracle.Open()
	must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(statements)
	must(t, err)
	return db
}

// batchAnswer has DuckDB write an answer as CSV, as `edged watch` does, and returns its processor time too.
func batchAnswer(t testing.TB, db *oracle.Oracle, sql string) (answer, time.Duration) {
	file, self := filepath.Join(t.TempDir(), "answer.csv"), process{t, os.Getpid()}
	before := self.cpu()
	_, err := db.Exec(fmt.Sprintf("COPY (%s) TO '%s'", sql, file))
	spent := self.cpu() - before
	must(t, err)
	text, err := os.ReadFile(file)
	must(t, err)
	return answerOf(text), spent
}

// equal compares two answers in any order.
func (a answer) equal(want answer) error {
	if len(a) != len(want) {
		return fmt.Errorf("%d rows, want %d", len(a)-1, len(want)-1)
	}
	slices.Sort(a[1:])
	slices.Sort(want[1:])
	if slices.Equal(a, want) {
		return nil
	}
	// The texts of equal answers may differ in their quotes, and in the last digits of averages.
	got, gotErr := a.parse()
	wanted, wantErr := want.parse()
	if err := errors.Join(gotErr, wantErr); err != nil {
		return err
	}
	if difference := got.Differs(wanted, false); difference != "" {
		return errors.New(difference)
	}
	return nil
}

func (a answer) parse() (oracle.Answer, error) {
	rows, err := csv.NewReader(strings.NewReader(strings.Join(a, "\n"))).ReadAll()
	if err != nil {
		return oracle.Answer{}, err
	}
	return oracle.Answer{Columns: rows[0], Rows: rows[1:]}, nil
}

// A fold makes a table of the rows that a query has emitted.
type fold func(rows []string) []string

// latest keeps the last row of each key, as a reader that upserts does. The key is so many first columns.
func latest(columns int) fold {
	return func(rows []string) []string {
		last := map[string]string{}
		for _, row := range rows {
			last[strings.Join(strings.SplitN(row, ",", columns+1)[:columns], ",")] = row
		}
		return slices.Collect(maps.Values(last))
	}
}

// cost is processor time.
type cost struct{ daemon, client time.Duration }

// watch is a continuous query, and all that it has printed.
type watch struct {
	*child
	daemon process

	mu   sync.Mutex
	text []byte
	// last is when it last printed, and spent what the two processes had used by then.
	last  time.Time
	spent cost
}

func (n node) watch(t testing.TB, cql string) *watch {
	w := &watch{daemon: n.process}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.child = n.startWatch(t, cql, w)
	return w
}

func (w *watch) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text, w.last = append(w.text, text...), time.Now()
	w.spent.daemon = w.daemon.cpu()
	// The client may have ended since it wrote this.
	if spent, err := processorTime(w.pid); err == nil {
		w.spent.client = spent
	}
	return len(text), nil
}

func (w *watch) printed() (text []byte, last time.Time, spent cost) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text, w.last, w.spent
}

// await ends the query once its rows equal an answer, and returns what had been spent at the last of them.
// It fails if they still differ when the daemon has long been idle, or busy for too long. f may be nil.
func (w *watch) await(want answer, f fold) cost {
	w.t.Helper()
	const pause, stall = 100 * time.Millisecond, 10 * time.Second
	wrong, checked := errors.New("the rows never paused"), 0
	end := time.Now().Add(max(patience, scaled(patience)))
	for busy := time.Now(); time.Since(busy) < stall && time.Now().Before(end); {
		w.mustRun()
		if w.daemon.cores(func() { <-time.After(pause) }) > 0.1 {
			busy = time.Now()
		}
		text, last, spent := w.printed()
		if len(text) == checked || time.Since(last) < pause || !bytes.HasSuffix(text, []byte("\n")) {
			continue
		}
		wrong = tableOf(text, f).equal(want)
		if wrong == nil {
			w.end(syscall.SIGINT)
			return spent
		}
		checked, busy = len(text), time.Now()
	}
	w.t.Fatalf("%v, from %s", wrong, w.cmd)
	return cost{}
}

// tableOf leaves out the rows of [closers], whose first column is NULL.
func tableOf(printed []byte, f fold) answer {
	lines := answerOf(printed)
	rows := slices.DeleteFunc(lines[1:], func(row string) bool { return strings.HasPrefix(row, ",") })
	if f != nil {
		rows = f(rows)
	}
	return append(lines[:1], rows...)
}

// closers returns events that have nothing but a time, in microseconds, and so close the windows
// before it. There are many, since a replay's watermark believes no single event.
func closers(at time.Time) string {
	return strings.Repeat(fmt.Sprintf("{\"ts\":%d}\n", at.UnixMicro()), 32)
}
