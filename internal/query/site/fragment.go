package site

import (
	"context"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

// runFragment fills a fragment's slot. It adds each input to out as it takes it, so that
// out has the provenance of whatever an error may quote.
func (r *Run) runFragment(f protocol.Fragment, out *Output) error {
	inputs, err := r.gather(f, out)
	if err != nil {
		return err
	}
	// The coordinator learns whether and when the fragment fails, which is data too.
	if err := r.door.Permit(r.pass, r.coordinator.Member, out.Provenance); err != nil {
		return err
	}
	sl := r.slots[f.ID]
	if f.SQL == "" {
		sl.Piece = r.slots[f.Pieces[0].Fragment].Piece
	} else if err := r.produce(f, inputs, out.Provenance); err != nil {
		return err
	}
	measured := query.Measurement{Fragment: f.ID, Rows: sl.Piece.Rows, Bytes: sl.Piece.Data.Size(), Ready: time.Since(r.began)}
	sl.Provenance = out.Provenance
	sl.Metadata = out.Metadata.Union(protocol.Metadata{Measured: []query.Measurement{measured}})
	close(sl.filled)
	return nil
}

// gather waits for all that a fragment reads.
func (r *Run) gather(f protocol.Fragment, out *Output) (inputs []engine.Input, err error) {
	for _, in := range f.Scans {
		input, err := r.scan(in, out)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	for _, in := range f.Pieces {
		sl := r.slots[in.Fragment]
		select {
		case <-sl.filled:
		case <-r.ctx.Done():
			return nil, context.Cause(r.ctx)
		}
		out.derive(sl.Provenance, sl.Metadata)
		inputs = append(inputs, sl.Piece.Input(in.Name))
	}
	return inputs, nil
}

func (r *Run) scan(in sqlsplit.Scan, out *Output) (engine.Input, error) {
	if local, ok := r.scans.local(in); ok {
		out.Provenance = out.Provenance.Join(local.Provenance)
		return local.As(in.Name), nil
	}
	shard := r.scans.shard(in)
	if err := shard.load(); err != nil {
		return engine.Input{}, err
	}
	out.Provenance = out.Provenance.Join(shard.provenance(in))
	// Before the shard is looked at, since what is wrong with it is data too.
	if err := r.door.Permit(r.pass, r.coordinator.Member, out.Provenance); err != nil {
		return engine.Input{}, err
	}
	input, metadata, err := shard.read(in)
	out.Metadata = out.Metadata.Union(metadata)
	return input, err
}

// produce writes a fragment's output into its slot, and has it sent on as it is made.
func (r *Run) produce(f protocol.Fragment, inputs []engine.Input, provenance exchange.Provenance) error {
	encoding := r.sender.encoding(f, provenance.Label, r.scans.readsReplica(f))
	checked, err := r.engine.Check(r.ctx, engine.Fragment{SQL: f.SQL, Inputs: inputs, Clock: r.order.Clock, Encoding: encoding, Alone: r.order.Alone, Long: f.Long})
	if err != nil {
		return err
	}
	data, err := r.engine.Spool.New()
	if err != nil {
		return err
	}
	sl := r.slots[f.ID]
	sl.Piece = &engine.Piece{Columns: checked.Columns(), Encoding: encoding, Data: data}
	out := newGrowingPiece(f.ID, sl, provenance)
	for _, to := range f.To {
		r.working.Go(func() {
			if err := r.sender.send(r.ctx, to, out); err != nil {
				r.fail(err, provenance)
			}
		})
	}
	sl.Piece.Rows, err = r.engine.Run(r.ctx, checked, out)
	// A file that changed while it was read explains any error, and spoils any output.
	if r.scans.changed(f) {
		return engine.ErrStale
	}
	return err
}
