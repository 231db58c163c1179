package stream

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
)

const (
	// On followProtocol a home says what it waits for of a stream. The source sends an
	// empty parcel at each heartbeat, and then its progress. To end the stream ends the wait.
	followProtocol = "/edged/follow/2"
	maxQuestion    = 4 << 10
)

var followHeartbeat = heartbeat.Policy{Interval: 2 * time.Second, Timeout: 7 * time.Second}

type question struct {
	Ticket exchange.Ticket
	Stream string
	Wait   ingest.Wait
}

type news struct {
	Progress *ingest.Progress `msgpack:",omitempty"`
	Failure  *fault.Error     `msgpack:",omitempty"`
}

// timeProvenance is that of a stream's progress, which tells of its events' number and times.
func timeProvenance(stream *ingest.Stream) exchange.Provenance {
	shard := stream.Shard()
	return exchange.Provenance{Label: stream.Policy().Of(shard.Time), Tables: []string{shard.Table}}
}

func (s *Service) local(name string) (*ingest.Stream, error) {
	if stream := s.Streams.Get(name); stream != nil {
		return stream, nil
	}
	return nil, fault.New(fault.Unreachable, "node %s has no stream %s", s.name(), name)
}

func (s *Service) serveFollow(stream *mesh.Stream) {
	var q question
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	if wire.ReadMax(stream, &q, maxQuestion) != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	ctx, hangUp := heartbeat.UntilHangUp(s.life, stream)
	defer hangUp()
	if refused, ok := errors.AsType[*fault.Error](s.follow(ctx, q, stream)); ok {
		_ = exchange.Send(s.Door, exchange.Pass{}, stream, exchange.Parcel[news]{Message: news{Failure: refused}}, nil) // or the home finds the stream dead
	}
}

func (s *Service) follow(ctx context.Context, q question, to *mesh.Stream) error {
	pass, err := s.Door.Verify(q.Ticket, to.Peer())
	if err != nil {
		return err
	}
	source, err := s.local(q.Stream)
	if err != nil {
		return err
	}
	for {
		// Even a heartbeat says that the wait is not over.
		if err := s.Door.Permit(pass, to.Peer(), timeProvenance(source)); err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, followHeartbeat.Interval)
		progress, err := source.Await(waiting, q.Wait)
		beatDue := waiting.Err() != nil
		cancel()
		switch {
		case err == nil:
			return exchange.Send(s.Door, pass, to, exchange.Parcel[news]{Provenance: timeProvenance(source), What: "watermark", Message: news{Progress: &progress}}, nil)
		case ctx.Err() != nil:
			return nil
		case !beatDue:
			return fault.New(fault.Unreachable, "stream %s is closed on node %s", q.Stream, s.name())
		}
		if err := exchange.Send(s.Door, pass, to, exchange.Parcel[news]{}, nil); err != nil {
			return err
		}
	}
}

// await returns a shard's progress once a wait is over, and its provenance.
func (s *Service) await(ctx context.Context, shard Shard, wait ingest.Wait, bearer exchange.Bearer) (ingest.Progress, exchange.Provenance, error) {
	if shard.Node == s.name() {
		source, err := s.local(shard.Stream)
		if err != nil {
			return ingest.Progress{}, exchange.Provenance{}, err
		}
		progress, err := source.Await(ctx, wait)
		return progress, timeProvenance(source), err
	}
	lost := fault.New(fault.Unreachable, "node %s is unreachable", shard.Node)
	stream, err := s.Mesh.Open(ctx, shard.Node, followProtocol)
	if err != nil {
		return ingest.Progress{}, exchange.Provenance{}, lost
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	timeout := followHeartbeat.TimeoutOver(s.Snapshot().Link(s.name(), shard.Node).RTT)
	if err := wire.Write(stream, question{s.Door.IssueFor(bearer).Ticket(), shard.Stream, wait}); err != nil {
		return ingest.Progress{}, exchange.Provenance{}, lost
	}
	for {
		parcel, err := exchange.ReceiveWithin[news](stream, timeout)
		switch {
		case err != nil:
			return ingest.Progress{}, exchange.Provenance{}, lost
		case parcel.Message.Failure != nil:
			return ingest.Progress{}, exchange.Provenance{}, parcel.Message.Failure
		case parcel.Message.Progress != nil:
			return *parcel.Message.Progress, parcel.Provenance, nil
		}
	}
}
