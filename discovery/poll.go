package discovery

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

// A poll is one small round trip. It times the link, fetches the peer's own
// measurements if they have changed, and shows whether a sync is needed.
const (
	pollProtocol = "/edged/poll/1"
	pollTimeout  = 3 * time.Second
	maxPollFrame = 64 << 10
)

type pollRequest struct {
	LinksVersion uint64 // of the row that the caller holds
}

type pollReply struct {
	Roster       digest
	Holdings     digest
	Clock        int64 // Unix milliseconds
	LinksVersion uint64
	Twin         *mesh.Clone `msgpack:",omitempty"`
	// These come only if the caller's version is out of date.
	Links     linkRow
	Condition *Condition `msgpack:",omitempty"`
}

// poll returns the digests of what the peer holds.
func (d *Discovery) poll(name string) (pollReply, error) {
	ctx, cancel := context.WithTimeout(d.ctx, pollTimeout)
	defer cancel()
	s, err := d.mesh.Open(ctx, name, pollProtocol)
	if err != nil {
		return pollReply{}, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	_, held := d.links.row(name)
	start := time.Now()
	if err := wire.Write(s, pollRequest{LinksVersion: held}); err != nil {
		return pollReply{}, err
	}
	var reply pollReply
	if err := wire.ReadMax(s, &reply, maxPollFrame); err != nil {
		return pollReply{}, err
	}
	rtt := time.Since(start)
	if s.Via() == "" {
		d.links.sampleRTT(name, rtt, time.Now())
	}
	d.mesh.Clones.Report(name, reply.Twin)
	d.links.setClock(name, readClock(reply.Clock, start, rtt))
	if reply.LinksVersion != held {
		d.takeRow(name, reply.Links, reply.LinksVersion)
	}
	if reply.Condition != nil {
		d.links.setCondition(name, *reply.Condition)
	}
	return reply, nil
}

func (d *Discovery) servePoll(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(pollTimeout))
	var request pollRequest
	if wire.ReadMax(s, &request, maxPollFrame) != nil {
		return
	}
	// Of two nodes that connect to this one, the later must hear of the earlier.
	d.noteWays()
	reply := pollReply{Roster: rosterDigest(d.mesh), Holdings: d.holdings().digest(), Clock: time.Now().UnixMilli(), Twin: d.mesh.Clones.Own()}
	if reply.Links, reply.LinksVersion = d.links.row(d.self); reply.LinksVersion == request.LinksVersion {
		reply.Links = nil
	} else { // Read after the version, so it is never the older.
		reply.Condition = new(d.links.condition(d.self))
	}
	_ = wire.Write(s, reply)
}

func rosterDigest(m *mesh.Mesh) digest {
	sum := m.Roster().Digest()
	return digest(sum[:len(digest{})])
}
