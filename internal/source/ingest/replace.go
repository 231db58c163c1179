package ingest

import (
	"context"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

// liveEvents returns a copy of a writer's events in some groups, less those that are retracted. Each has its own offset in Retracts.
func (s *Stream) liveEvents(ctx context.Context, writer int64, groups []uint64) (live []run, err error) {
	if len(groups) == 0 {
		return nil, nil
	}
	offsets, err := s.liveOffsets(ctx, writer, groups)
	if err != nil {
		return nil, err
	}
	s.queue.mu.Lock()
	schema := s.queue.schema
	s.queue.mu.Unlock()
	columns := schema.Vectors()
	for len(offsets) > 0 {
		rows, p, err := s.read(streamlog.Query{From: offsets[0], To: offsets[len(offsets)-1] + 1, Columns: columns}, true, 0)
		if err != nil {
			return nil, err
		}
		// Retention may have taken some since, and a failed write the rest.
		start, _ := slices.BinarySearch(offsets, rows.First)
		end, _ := slices.BinarySearch(offsets, p.Next)
		if end == 0 {
			break
		}
		if rows.Group != nil {
			live = append(live, pick(schema.Columns, rows, offsets[start:end]))
		}
		offsets = offsets[end:]
	}
	return live, nil
}

// liveOffsets reads only the stamps, and only of the blocks whose range of groups has one of these.
func (s *Stream) liveOffsets(ctx context.Context, writer int64, groups []uint64) ([]int64, error) {
	wanted := make([]int64, len(groups))
	for i, group := range groups {
		wanted[i] = int64(group)
	}
	slices.Sort(wanted)
	query := streamlog.Query{To: event.Never, Wanted: func(s streamlog.Summary) bool {
		i, _ := slices.BinarySearch(wanted, s.Groups.Min)
		return i < len(wanted) && wanted[i] <= s.Groups.Max
	}}
	var offsets []int64
	retracted := map[int64]bool{}
	for more := true; more && ctx.Err() == nil; {
		rows, p, err := s.read(query, true, 0)
		if err != nil {
			return nil, err
		}
		for i, group := range rows.Group {
			if group == 0 || rows.Writer[i] != writer {
				continue
			}
			switch _, found := slices.BinarySearch(wanted, group); {
			case found && rows.Retracts[i] >= 0:
				retracted[rows.Retracts[i]] = true
			case found:
				offsets = append(offsets, rows.First+int64(i))
			}
		}
		// All of this writer's were there at the start.
		query.From, query.To = p.Next, min(query.To, p.Head)
		more = query.From < query.To
	}
	return slices.DeleteFunc(offsets, func(offset int64) bool { return retracted[offset] }), context.Cause(ctx)
}

// pick copies the events at some offsets, so that their block can be freed.
func pick(columns []catalog.Column, rows streamlog.Rows, offsets []int64) run {
	picked := run{columns, streamlog.Rows{Batch: vector.NewBatch(rows.Types())}}
	values := make([]vector.Value, len(rows.Columns))
	for _, offset := range offsets {
		i := int(offset - rows.First)
		for c := range values {
			values[c] = rows.Columns[c].Value(i)
			values[c].Text = strings.Clone(values[c].Text)
		}
		picked.Add(values, streamlog.Stamp{Time: rows.Time[i], Group: rows.Group[i], Writer: rows.Writer[i], Retracts: offset})
	}
	return picked
}
