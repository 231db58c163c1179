//go:build cgo

package stream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
)

// watcher is a terminal that keeps all that it is given.
type watcher struct {
	*watch
	t    testing.TB
	node *node
	stop func()

	mu       sync.Mutex
	results  []plan.Result
	warnings []string
	err      error
	// gate, if set, holds up results until it is closed.
	gate chan struct{}
	// curious has the runner ask its sources how far they are. The rest is as of its last pause.
	curious  bool
	frontier int64
	stale    int
	largest  int64
	read     map[[2]string]int64
}

func (w *watcher) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (*watcher) Head([]catalog.Column) error { return nil }

func (w *watcher) Results(results []plan.Result) error {
	var gate chan struct{}
	w.locked(func() { w.results, gate = append(w.results, results...), w.gate })
	if gate != nil {
		<-gate
	}
	return nil
}

func (w *watcher) Warn(warning string) { w.locked(func() { w.warnings = append(w.warnings, warning) }) }

func (w *watcher) rest() error {
	r := w.runner
	var curious bool
	w.locked(func() { curious, w.curious = w.curious, false })
	if curious {
		r.inflow.want(plan.Dawn)
		if err := r.catchUp(); err != nil {
			return err
		}
	}
	w.locked(func() {
		w.frontier, w.read = r.Circuit.Frontier(&r.Plan.Query), map[[2]string]int64{}
		w.stale, _ = r.circuit.Stale()
		if !r.circuit.Timed() {
			w.frontier = plan.Never
		}
		for source, s := range r.allShards() {
			key := [2]string{s.Node, r.feed(source).Stream}
			if old, seen := w.read[key]; !seen || s.Next < old {
				w.read[key] = s.Next
			}
			if s.Missed != nil {
				w.stale++
			}
		}
	})
	err := w.watch.rest()
	w.locked(func() { w.largest = max(w.largest, r.space.Size()) })
	return err
}

// watch starts a query over the retained events and those to come.
func (n *node) watch(t testing.TB, sql string) *watcher {
	t.Helper()
	return n.watchWith(t, Request{SQL: sql, FromStart: true}, compile.Options{})
}

// watchNew starts one that gives only the results from now on.
func (n *node) watchNew(t testing.TB, sql string) *watcher {
	t.Helper()
	return n.watchWith(t, Request{SQL: sql}, compile.Options{})
}

func (n *node) watchWith(t testing.TB, req Request, o compile.Options) *watcher {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	w := &watcher{t: t, node: n, frontier: plan.Dawn}
	var err error
	if w.watch, err = n.newWatch(ctx, req, exchange.Bearer{}, w, o); err != nil {
		cancel()
		t.Fatalf("%s\n%v", req.SQL, err)
	}
	w.runner.owner = w
	var running sync.WaitGroup
	running.Go(func() {
		defer w.runner.close()
		err := w.run()
		w.locked(func() { w.err = err })
	})
	w.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(w.stop)
	return w
}

func (w *watcher) await(what string, condition func() bool) {
	w.t.Helper()
	meshtest.Eventually(w.t, what, func() (met bool) {
		w.locked(func() {
			met = condition()
			if !met && w.err != nil {
				w.t.Fatalf("%s\nbefore %s: %v", w.runner.SQL, what, w.err)
			}
		})
		return met
	})
}

// upTo waits until all that was published is read and revised in, and no more can come before a time. It returns the rows so far.
func (w *watcher) upTo(frontier time.Time) (rows string) {
	w.t.Helper()
	w.reaches(frontier.UnixMicro(), true)
	return w.rows()
}

// readsAll waits until all that was published is read, and if asked revised in.
func (w *watcher) readsAll(revised bool) {
	w.t.Helper()
	w.reaches(plan.Dawn, revised)
}

func (w *watcher) reaches(frontier int64, revised bool) {
	w.t.Helper()
	w.await("the frontier is reached by "+w.runner.SQL, func() bool {
		reached := w.read != nil && w.frontier >= frontier && (w.stale == 0 || !revised)
		for _, n := range w.node.cluster {
			for key, next := range w.read {
				reached = reached && (key[0] != n.name() || next == n.head(key[1]))
			}
		}
		if !reached {
			w.curious = true
			w.wake()
		}
		return reached
	})
}

// shown prints a result as its row, and then any revision and missing sources. A retraction is its bounds after a minus.
func shown(r plan.Result) string {
	text := flat(r.Row)
	if r.Group == nil {
		return text
	}
	if r.Row == nil {
		var bounds plan.Row
		for _, field := range r.Group.Bounds {
			bounds = append(bounds, field.Value)
		}
		text = "-" + flat(bounds)
	}
	if r.Group.Revision > 0 {
		text += fmt.Sprint(" #", r.Group.Revision)
	}
	if len(r.Group.Partial) > 0 {
		text += " without " + strings.Join(r.Group.Partial, " ")
	}
	return text
}

func (w *watcher) rows() string {
	var rows []string
	w.locked(func() {
		for _, r := range w.results {
			rows = append(rows, shown(r))
		}
	})
	return strings.Join(rows, "|")
}

// gives waits for as many rows as are wanted, and checks them.
func (w *watcher) gives(want string) {
	w.t.Helper()
	defer func() {
		w.t.Helper()
		if got := w.rows(); got != want {
			w.t.Errorf("%s\ngot  %s\nwant %s", w.runner.SQL, got, want)
		}
	}()
	w.await("it gives "+want, func() bool { return len(w.results) > strings.Count(want, "|") })
}

func (w *watcher) warns(text string) {
	w.t.Helper()
	w.await("it warns of "+text, func() bool {
		return slices.ContainsFunc(w.warnings, func(s string) bool { return strings.Contains(s, text) })
	})
}

func (w *watcher) counts(what string, holds func(Status) bool) {
	w.t.Helper()
	w.await(what, func() bool { return holds(w.runner.board.read()) })
}

func (w *watcher) fails(kind fault.Kind, texts ...string) {
	w.t.Helper()
	w.await("it fails", func() bool { return w.err != nil })
	wantFault(w.t, w.err, kind, texts...)
}
