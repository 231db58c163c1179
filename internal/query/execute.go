package query

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
)

// outcome is a plan that ran to its end.
type outcome struct {
	trail
	provenance exchange.Provenance
	rows       *engine.Piece
	time       time.Duration
}

func (out *outcome) close() {
	if out != nil {
		out.rows.Data.Close()
	}
}

// longAnswer is the number of rows from which to print them costs more than to make them.
const longAnswer = 100_000

// pack deals a plan's fragments out to their sites.
func pack(p *sqlsplit.Plan, sites []joinplan.Site) (map[string][]byte, error) {
	site := func(id int) string { return sites[p.Fragments[id].Site].Member.Name }
	fragments := make([]fragment, len(p.Fragments))
	for id, f := range p.Fragments {
		fragments[id] = fragment{ID: id, SQL: f.SQL, Scans: f.Scans, Text: f.Text, Long: f.Text && f.Rows > longAnswer}
		for _, in := range f.Pieces {
			from, producer := site(in.Fragment), &fragments[in.Fragment]
			fragments[id].Pieces = append(fragments[id].Pieces, source{Name: in.Name, Fragment: in.Fragment, From: from})
			if from != site(id) && !slices.Contains(producer.To, site(id)) {
				producer.To = append(producer.To, site(id))
			}
		}
	}
	dealt := map[string][]fragment{}
	for id, f := range fragments {
		dealt[site(id)] = append(dealt[site(id)], f)
	}
	packed := map[string][]byte{}
	for name, list := range dealt {
		var err error
		if packed[name], err = wire.Pack(list); errors.Is(err, wire.ErrTooLarge) {
			return nil, fault.New(fault.Invalid, "the query's fragments for node %s are larger than %d MiB", name, wire.MaxFrame>>20).Fix("Ask a smaller query.")
		} else if err != nil {
			return nil, err
		}
	}
	return packed, nil
}

// execution is the coordinator's side of one attempt.
type execution struct {
	*Service
	plan *plan
	// stop ends the attempt. The first cause is the one that counts.
	stop  context.CancelCauseFunc
	began time.Time
	// pulses has one for each site.
	pulses map[string]*pulse
}

// execute sends every site its order at once, and waits for the answer.
func (s *Service) execute(ctx context.Context, p *plan) (*outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	x := &execution{Service: s, plan: p, stop: stop, began: time.Now(), pulses: map[string]*pulse{}}
	for site := range p.packed {
		x.pulses[site] = new(pulse)
	}
	p.tracker.follow(x)
	common := order{Ticket: p.pass.Ticket(), Earlier: p.earlier, Clock: s.clock(p), Witness: p.witness, Direct: p.off.detours, Feed: p.step.Feed, Parquet: p.parquet}
	common.Requester = s.certificateOf(p.guest)
	if p.Hashes {
		common.Hash = s.engine.Hash
	}
	orderFor := func(site string) order {
		o := common
		o.Fragments, o.Cuts = p.packed[site], p.step.cutsAt(site)
		o.Brisk, o.Alone = p.brisk && p.canSpare(site), slices.Contains(p.alone, site)
		o.Versions = slices.DeleteFunc(slices.Clone(p.versions), func(v version) bool { return v.Node != site })
		return o
	}
	local := &run{
		Service: s, order: orderFor(s.name()), pass: p.pass, coordinator: s.mesh.Self(), ctx: ctx, step: p.step,
		report: func(rep report, provenance exchange.Provenance) { x.take(s.name(), rep, provenance) }, heard: x.hear, tracker: p.tracker,
	}
	if err := local.open(); err != nil {
		return nil, err
	}
	var sites sync.WaitGroup
	for site := range p.packed {
		if site != s.name() {
			sites.Go(func() { x.follow(ctx, site, orderFor(site)) })
		}
	}
	sites.Go(local.work)
	out, err := x.await(ctx, local)
	stop(nil)
	sites.Wait()
	if err != nil {
		_, again := errors.AsType[*setback](err)
		local.close(nil, again)
		return nil, err
	}
	local.close(out.rows, false)
	return out, nil
}

// await returns the answer. Every piece of it arrived whole, so a later failure takes nothing from it.
func (x *execution) await(ctx context.Context, local *run) (*outcome, error) {
	answer := local.slots[len(x.plan.Fragments)-1]
	for whole := false; !whole; {
		select {
		case <-answer.filled:
			whole = true
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(beat):
			x.checkDebts(x.name(), local.awaited())
		}
	}
	if answer.piece.Encoding.IsText() == x.plan.parquet || len(answer.piece.Columns) != len(x.plan.columns) {
		return nil, fault.New(fault.Failed, "the answer arrived malformed")
	}
	return &outcome{trail: answer.trail, provenance: answer.provenance, rows: answer.piece, time: time.Since(x.began)}, nil
}

// lose ends the attempt for want of a site. If a relay was in between, it may be the one at fault.
func (x *execution) lose(site, via string, why error) {
	err := fault.New(fault.Unreachable, "node %s stopped answering (%v)", site, fault.From(why).Cause)
	x.stop(&setback{lost: site, broke: errors.Is(why, mesh.ErrBroke), without: switches{detours: via != ""}, err: err})
}

// follow sends a site its order, and takes its reports until it is done.
func (x *execution) follow(ctx context.Context, site string, o order) {
	var via string
	if !o.Direct {
		via, _ = x.detour(x.plan.snap, site, int64(len(o.Fragments)), x.plan.label)
	}
	stream, err := x.mesh.OpenVia(ctx, site, via, runProtocol)
	if err != nil {
		x.lose(site, via, errors.Join(err, mesh.ErrBroke))
		return
	}
	ctx, finished := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer finished()
	watching.Go(func() {
		x.watch(ctx, site, via, o)
		_ = stream.Reset()
	})
	for err = wire.Write(stream, o); err == nil; {
		var parcel exchange.Parcel[report]
		if parcel, err = exchange.Receive[report](stream); err == nil {
			if x.hear(site); parcel.Message.Done {
				x.finish(site)
				return
			}
			if parcel.Message.Made {
				x.pulses[site].made.CompareAndSwap(0, int64(time.Since(x.began)))
			}
			x.checkDebts(site, parcel.Message.Awaits)
			x.take(site, parcel.Message, parcel.Provenance)
		}
	}
	x.lose(site, via, mesh.Plain(err))
}

func (x *execution) take(site string, rep report, provenance exchange.Provenance) {
	if rep.Failure == nil {
		return
	}
	x.plan.failures.note(provenance)
	if rep.Failure.Kind < fault.Failed || rep.Failure.Kind > fault.Unreachable {
		rep.Failure.Kind = fault.Failed
	}
	setback := &setback{err: rep.Failure}
	switch link := rep.Link; {
	case rep.Outdated != "":
		x.plan.view.proofs.change(func(known proven) proven { return known.without(rep.Outdated) })
		setback.without.split = sqlsplit.Shardwise
	case rep.OtherHash:
		setback.without.split = sqlsplit.HashedKeys
	case rep.Changed:
		setback.changed = site
	case rep.Crowded:
		setback.crowded = site
	case rep.Busy && site != x.name():
		setback.lost = site
	case link == nil || link.From == link.To || link.From != site && link.To != site:
		x.stop(rep.Failure)
		return
	case link.Via != "" && !x.plan.off.detours:
		setback.without.detours = true
	case link.From == x.name():
		setback.lost, setback.broke = link.To, true
	case link.To == x.name():
		setback.lost, setback.broke = link.From, true
	default:
		setback.cut = route{From: link.From, To: link.To}
	}
	x.stop(setback)
}
