package scan

import (
	"context"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

// contact returns the progress at the head of the log. A cursor that has no log is put at the oldest event.
func (t *Tap) contact(ctx context.Context) (ingest.Progress, error) {
	head, err := t.scan.stream.Await(ctx, ingest.Wait{Age: max(time.Since(t.Created), 0), Eager: t.Eager})
	if err != nil || t.Cursor.Log != 0 {
		return head, err
	}
	oldest, err := t.scan.progressAt(0)
	if err == nil {
		t.Cursor = Cursor{Position: oldest.Position, Fresh: head.From, First: oldest.Next}
	}
	return head, err
}

func (t *Tap) probe(ctx context.Context) error {
	head, err := t.contact(ctx)
	if err == nil {
		t.announce(Report{Done: true}, &head)
	}
	return err
}

// place finds where in the log as it now is the tap goes on, reports that, and hands it to a worker.
func (t *Tap) place() error {
	stream, cursor := t.scan.stream, t.Cursor
	var from int64
	if cursor.Log != 0 {
		from = stream.Resume(cursor.Position)
	}
	at, err := t.scan.progressAt(from)
	if err != nil {
		return err
	}
	var r Report
	switch {
	case t.Replay != nil && t.Replay.End.Log != at.Log:
		t.announce(Report{NewLog: true, Done: true}, &at)
		return nil
	case cursor.Log == 0:
		cursor.First = at.Next
	case cursor.Log != at.Log:
		r.NewLog = true
		cursor.Fresh, cursor.First = at.Next, at.Next
	case at.Next > from:
		r.Lost = Unread(from, at.Next, cursor.Fresh, t.Since)
		cursor.First = at.Next
	case from < cursor.Next:
		// A crash took events that were never synced, and others will have their offsets.
		cursor.Fresh, cursor.First = min(cursor.Fresh, from), min(cursor.First, from)
	}
	if fresh := min(cursor.Fresh, at.Head); t.Since >= plan.Never && at.Next < fresh {
		at, err = t.scan.progressAt(fresh)
		if err != nil {
			return err
		}
		cursor.First = at.Next
	}
	cursor.Position = at.Position
	end := at.Head
	if t.Replay != nil {
		end = stream.Resume(t.Replay.End)
		t.Replay.End.Next = end
		r.Lost, r.Done = min(r.Lost, max(end-from, 0)), at.Next >= end
	}
	t.Cursor, t.isFar = cursor, end-at.Next > near
	t.announce(r, &at)
	if !r.Done {
		t.proceed(t.Replay == nil && end-at.Next <= batchSize)
	}
	return nil
}

// announce reports the tap's cursor.
func (t *Tap) announce(r Report, at *ingest.Progress) {
	t.Cursor.Node = t.scan.node
	t.told = t.scan.progressOf(at)
	t.told.Cursor = t.Cursor
	r.Taps, r.Progress, r.Placed = []uint64{t.ID}, t.told, true
	t.outlet.send(r)
}

// Unread counts the events in [from, to) that a query is sure to be owed. Those before fresh it may skip, unless since is plan.Dawn.
func Unread(from, to, fresh, since int64) int64 {
	if since > plan.Dawn {
		from = max(from, fresh)
	}
	return max(to-from, 0)
}
