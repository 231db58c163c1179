// Package protocol has the messages that clients, coordinators and sites exchange,
// and the times on which they agree. All are frames of msgpack on a stream of the
// mesh. Whatever may derive from data travels as an [exchange.Parcel], with its label.
//
//	client       [Coordinate]  coordinator   a question, and its answer
//	coordinator  [Run]         site          an order, and reports on it
//	site         [Piece]       site          a fragment's output
//	coordinator  [Checksum]    site          whether the copies of a replica agree
package protocol

import (
	"io"
	"time"

	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

var (
	// Heartbeat is that of a coordinator to its client, and of a site to its coordinator.
	Heartbeat = heartbeat.Policy{Interval: time.Second, Timeout: 5 * time.Second}
	// FastHeartbeat is that of a site whose work another copy of its shards could take over.
	FastHeartbeat = heartbeat.Policy{Interval: 150 * time.Millisecond, Timeout: 600 * time.Millisecond}
)

// ReadBody is [exchange.ReadBody], and tells of the bytes as they arrive.
func ReadBody(into io.Writer, s *mesh.Stream, size int64, arrived func(bytes int)) error {
	return exchange.ReadBody(countingWriter{into, arrived}, s, size)
}

type countingWriter struct {
	io.Writer
	count func(bytes int)
}

func (w countingWriter) Write(b []byte) (int, error) {
	w.count(len(b))
	return w.Writer.Write(b)
}
