// Package streamspec declares a stream: config produces what ingest takes.
package streamspec

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Stream declares a node's shard of a stream, with defaults filled in.
type Stream struct {
	Name string
	// Line is where the config declares it.
	Line int
	// Format has the schema in the config's order.
	event.Format
	// Broker has no URL if the stream has no subscription. Its paths are absolute.
	Broker mqtt.Broker
	Topic  string

	// Declared has no release rules.
	labels.Declared

	Retain     time.Duration
	RetainSize int64
	// Lateness is 0 if the events' time is that of their arrival.
	Lateness time.Duration
	// Idle is how long the stream may be silent before a query goes on without it.
	Idle time.Duration
}

// Policy returns the labels that the stream has at its owner. The hidden times have that of the time column.
func (s Stream) Policy(owner privacy.Member) catalog.Policy {
	p := s.Declared.Policy(owner)
	for _, c := range p.Labelled {
		if !sqltree.Same(c.Column, s.Time) {
			continue
		}
		for _, name := range []string{catalog.EventTime, catalog.EventArrival} {
			if !slices.ContainsFunc(s.Schema, func(c event.Column) bool { return sqltree.Same(c.Name, name) }) {
				p.Labelled = append(p.Labelled, catalog.ColumnLabel{Column: name, Label: c.Label})
			}
		}
	}
	return p
}
