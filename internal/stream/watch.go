package stream

import (
	"cmp"
	"context"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/sink"
)

// lookEvery is how often queries look for new shards and changed labels.
const lookEvery = time.Second

// Watch runs a query until ctx ends or it fails.
func (s *Service) Watch(ctx context.Context, req Request, bearer exchange.Bearer, out sink.Output) error {
	ctx, done, err := s.life.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer s.watches.Add(-1)
	if s.watches.Add(1) > maxWatches {
		return fault.New(fault.Failed, "node %s already has %d watches", s.name(), maxWatches).Fix("End one, or watch at another node.")
	}
	w, err := s.newWatch(ctx, req, bearer, out, compile.Options{})
	if err != nil {
		return err
	}
	defer w.runner.close()
	if err := out.Head(w.runner.Plan.Columns); err != nil {
		return err
	}
	return w.run()
}

// watch is a query whose results go to whoever asked, on whose goroutine it runs.
type watch struct {
	runner *runner
	out    sink.Output
	woken  chan struct{}
}

func (h *home) newWatch(ctx context.Context, req Request, bearer exchange.Bearer, out sink.Output, o compile.Options) (*watch, error) {
	d, err := h.draft(ctx, req, bearer, o)
	if err != nil {
		return nil, err
	}
	start, err := d.begin(h, d.present())
	if err != nil {
		return nil, err
	}
	w := &watch{out: out, woken: make(chan struct{}, 1)}
	pass := h.Door.IssueFor(bearer)
	w.runner = &runner{
		home: h, spec: &d.spec, progress: start, ctx: ctx, owner: w, bearer: bearer, board: &board{}, space: h.states.Scratch(w.wake),
		sink: sink.NewTerminal(out, h.Door, pass), toTerminal: true, notices: notices{pass: pass},
	}
	if err := w.runner.open(); err != nil {
		w.runner.close()
		return nil, err
	}
	return w, nil
}

func (w *watch) run() error {
	r := w.runner
	look, timer := time.NewTicker(lookEvery), time.NewTimer(lookEvery)
	defer look.Stop()
	defer timer.Stop()
	key := r.compiler.Key(r.ctx, r.bearer)
	for {
		wait, err := r.turn()
		if err != nil {
			return cmp.Or(context.Cause(r.ctx), err)
		}
		timer.Reset(cmp.Or(wait, time.Hour))
		select {
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		case <-w.woken:
		case <-timer.C:
		case <-look.C:
			if now := r.compiler.Key(r.ctx, r.bearer); now != key {
				key = now
				r.readmit.Store(true)
			}
		}
	}
}

func (w *watch) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (*watch) block(f func()) { f() }

func (w *watch) warn(warning string) { w.out.Warn(warning) }

func (w *watch) rest() error {
	if space := w.runner.space; space.Pressed() {
		return space.Save(nil)
	}
	return nil
}
