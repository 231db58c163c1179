package plan

import "github.com/edged/edged/internal/sql/vector"

// Feed is the work on a stream that is done where its events are.
//
// It gives [vector.Changes] whose At is each event's [Grid.Pane], and whose Diff is 1, or -1 for
// an event that its stream has retracted. Their columns are:
//
//	kept     BOOLEAN: false for events that Filter has rejected, whose payload is all NULL
//	n        BIGINT: how many events the row stands for
//	By…      the window's keys
//	…        for Session, the first and last events' times; for Rows and in an EachEvent
//	         stage, the event's node and offset; and else nothing
//	lag      BIGINT, if Lags is set: how far the event was behind the watermark that it was stored with, or 0
//	payload  the columns of Select, or those of Roll if there is one
type Feed struct {
	// Stream is "" if the events are the results of the stage before.
	Stream string
	// Columns are all that it reads of the events, and so decide its label. Each is found by its name,
	// and is NULL where a shard lacks it or its value does not fit. _node, _time, _arrived and _offset
	// may be among them. The results of a stage are its Width columns, and then their time as _time.
	Columns []Column
	Window  Window
	// EachEvent says that the stage's mode is.
	EachEvent bool `msgpack:",omitempty"`
	Filter    Filter
	// KeepRejected says that an event which Filter rejects matters all the same: it opens a window,
	// extends a session, pushes out a row or makes an instant.
	KeepRejected bool `msgpack:",omitempty"`
	// By are the columns that are the window's keys.
	By     []int `msgpack:",omitempty"`
	Select Projection
	// Roll, over the columns of Select, merges events that have one pane and the same keys, the window's
	// too. An event that may be retracted has a row to itself, so that its retraction matches.
	Roll *Aggregate `msgpack:",omitempty"`
	// Final drops each event that is late by the watermark that it was stored with.
	Final bool `msgpack:",omitempty"`
	// Lags says that its rows tell how late their events were. Its window does not close.
	Lags bool `msgpack:",omitempty"`
	// Literals says that it holds some of the user's, and so goes only to a node that may know of them.
	Literals bool `msgpack:",omitempty"`
}

// Column is one of a stream's.
type Column struct {
	Name string
	Type vector.Type
}

// The first columns of a feed's rows.
const (
	KeptColumn = iota
	CountColumn
	ByColumn
)

// Extra returns the first column after the window's keys.
func (f *Feed) Extra() int { return ByColumn + len(f.By) }

// Payload returns the first column of the payload.
func (f *Feed) Payload() int { return f.Extra() + len(f.extraTypes()) }

// LagsOf returns the lag of each of some of its rows, or nil if they have none.
func (f *Feed) LagsOf(rows vector.Batch) []int64 {
	if !f.Lags {
		return nil
	}
	return rows.Columns[f.Payload()-1].Ints
}

func (f *Feed) extraTypes() (types []vector.Type) {
	switch {
	case f.EachEvent || f.Window.Kind == Rows:
		types = []vector.Type{vector.Varchar, vector.Bigint}
	case f.Window.Kind == Session:
		types = []vector.Type{vector.Bigint, vector.Bigint}
	}
	if f.Lags {
		types = append(types, vector.Bigint)
	}
	return types
}

// Types returns those of the rows that it gives.
func (f *Feed) Types() []vector.Type {
	types := []vector.Type{vector.Boolean, vector.Bigint}
	for _, c := range f.By {
		types = append(types, f.Columns[c].Type)
	}
	types = append(types, f.extraTypes()...)
	if f.Roll == nil {
		for _, item := range f.Select.Items {
			types = append(types, item.Type)
		}
		return types
	}
	for _, c := range f.Roll.Keys {
		types = append(types, f.Select.Items[c].Type)
	}
	for _, call := range f.Roll.Calls {
		types = append(types, call.Types...)
	}
	return types
}
