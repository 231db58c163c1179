package worker

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
	"github.com/edged/edged/tasks/internal/jobwire"
)

// Bid answers an initiator's call.
func (w *Worker) Bid(call jobwire.Call, initiator privacy.Member) jobwire.Bid {
	self := w.node.Mesh.Self()
	own, _ := w.node.Snapshot().Node(self.Name)
	slots := w.exec.slotsFor(call.Needs)
	// With more slots than cores, each is that much slower.
	speed := host.Speed() * min(host.Cores()/float64(max(slots, 1)), 1)
	bid := jobwire.Bid{
		Call: call.ID, Arch: runtime.GOARCH, Memory: host.Memory(),
		Slots: slots, Speed: speed, Load: own.Load, Temperature: own.Temperature,
	}
	full := w.Jobs() >= jobwire.MaxJobs
	for _, need := range call.Needs[:min(len(call.Needs), jobwire.MaxStages)] {
		node := bid.Node(self)
		switch {
		case call.Version != jobwire.CallVersion:
			node.Lacks = fmt.Sprintf("speaks version %d of the call for bids, and not %d", jobwire.CallVersion, call.Version)
		case full:
			node.Lacks = errFull.Error()
		default:
			if err := w.exec.check(need, initiator); err != nil {
				node.Lacks = err.Error()
			}
		}
		bid.Declines = append(bid.Declines, selection.Judge(need.Requirements(call.Label), node))
		bid.Labels = append(bid.Labels, w.exec.commands.label(need.Command))
	}
	return bid
}

// HearCall answers a call that came by gossip. If that fails, the initiator asks again directly.
func (w *Worker) HearCall(from string, message []byte) {
	var call jobwire.Call
	initiator, known := w.node.Mesh.Member(from)
	if !known || wire.Unmarshal(message, &call) != nil {
		return
	}
	done, err := w.node.Span.Hold()
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithTimeout(w.node.Span, jobwire.BidTimeout)
	defer cancel()
	stream, err := w.node.Mesh.Open(ctx, from, jobwire.BidProtocol)
	if err != nil {
		return
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(jobwire.BidTimeout))
	_ = wire.Write(stream, w.Bid(call, initiator))
}

// ServeAsk answers a stream of [jobwire.AskProtocol].
func (w *Worker) ServeAsk(stream *mesh.Stream) {
	_ = stream.SetDeadline(time.Now().Add(jobwire.BidTimeout)) // a dead stream fails the read itself
	var call jobwire.Call
	if wire.ReadMax(stream, &call, jobwire.MaxCall) == nil {
		_ = wire.Write(stream, w.Bid(call, stream.Peer())) // the initiator reports a peer that does not answer
	}
}
