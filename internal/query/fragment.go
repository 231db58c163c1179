package query

import (
	"context"
	"fmt"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqltree"
)

// outdated says that a table's rows are not those for which a plan was proven right.
type outdated struct{ table string }

func (o *outdated) Error() string { return fmt.Sprintf("table %s has changed", o.table) }

// inputs waits for all that a fragment reads, and keeps in from what it has got.
func (r *run) inputs(f fragment, from *lineage) (inputs []engine.Input, err error) {
	for _, in := range f.Scans {
		if local, ok := r.step.local(in.Table); ok {
			from.add(lineage{provenance: local.Provenance})
			inputs = append(inputs, local.As(in.Name))
			continue
		}
		shard := r.shards[sqltree.Fold(in.Table)]
		if err := shard.load(); err != nil {
			return nil, err
		}
		from.add(lineage{provenance: shard.provenance(in)})
		// Before the shard is looked at, since what is wrong with it is data too.
		if err := r.door.Permit(r.pass, r.coordinator, from.provenance); err != nil {
			return nil, err
		}
		input, read, err := r.read(shard, in)
		if err != nil {
			return nil, err
		}
		from.add(lineage{trail: read})
		inputs = append(inputs, input)
	}
	for _, in := range f.Pieces {
		sl := r.slots[in.Fragment]
		select {
		case <-sl.filled:
		case <-r.ctx.Done():
			return nil, context.Cause(r.ctx)
		}
		from.add(sl.lineage)
		inputs = append(inputs, sl.piece.Input(in.Name))
	}
	return inputs, nil
}

// fragment runs one fragment, and has its output sent on as it is made.
func (r *run) fragment(f fragment, from *lineage) error {
	inputs, err := r.inputs(f, from)
	if err != nil {
		return err
	}
	// The coordinator learns whether and when the fragment fails, which is data too.
	if err := r.door.Permit(r.pass, r.coordinator, from.provenance); err != nil {
		return err
	}
	sl := r.slots[f.ID]
	if f.SQL == "" {
		sl.piece = r.slots[f.Pieces[0].Fragment].piece
	} else if err := r.produce(f, inputs, from.provenance); err != nil {
		return err
	}
	from.add(lineage{trail: trail{Measured: []Measurement{{f.ID, sl.piece.Rows, sl.piece.Data.Size(), time.Since(r.began)}}}})
	sl.lineage = *from
	close(sl.filled)
	return nil
}

// produce writes a fragment's output into its slot.
func (r *run) produce(f fragment, inputs []engine.Input, provenance exchange.Provenance) error {
	encoding := r.encoding(f, provenance)
	checked, err := r.engine.Check(r.ctx, engine.Fragment{SQL: f.SQL, Inputs: inputs, Clock: r.Clock, Encoding: encoding, Alone: r.Alone, Long: f.Long})
	if err != nil {
		return err
	}
	data, err := r.engine.Spool.New()
	if err != nil {
		return err
	}
	sl := r.slots[f.ID]
	sl.piece = &engine.Piece{Columns: checked.Columns(), Encoding: encoding, Data: data}
	out := newOutflow(f.ID, sl, provenance)
	for _, to := range f.To {
		r.working.Go(func() {
			if err := r.send(to, out); err != nil {
				r.fail(err, provenance)
			}
		})
	}
	sl.piece.Rows, err = r.engine.Run(r.ctx, checked, out)
	// A file that changed while it was read explains any error, and spoils any output.
	for _, in := range f.Scans {
		if shard := r.shards[sqltree.Fold(in.Table)]; shard != nil && shard.scan.Held() != nil {
			return engine.ErrStale
		}
	}
	return err
}
