package discovery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	rosterProtocol = "/edged/roster/1"
	// pushTimeout is how long a change waits for the nodes that were alive.
	pushTimeout = 5 * time.Second
)

type rosterMessage struct {
	Records [][]byte
	// Unsaved says that the sender enforces the records, but could not store them.
	Unsaved bool `msgpack:",omitempty"`
}

// rosterSync leaves both ends with the same roster in one round trip: the caller sends all its
// records, and the server stores them and answers with those that the caller lacks.
// It is apart from the sync of adverts, so that no revocation waits behind a large one.
type rosterSync struct {
	mesh *mesh.Mesh
	log  *slog.Logger
}

func rosterDigest(m *mesh.Mesh) digest {
	sum := m.Roster().Digest()
	return digest(sum[:len(digest{})])
}

// reconcile exchanges rosters with a node, unless the digest of its own shows them to be the same.
func (r rosterSync) reconcile(ctx context.Context, name string, theirs digest) error {
	if theirs == rosterDigest(r.mesh) {
		return nil
	}
	_, err := r.exchange(ctx, name)
	return err
}

// push takes our roster to those of the peers that are connected, and returns the names of those that stored it.
func (r rosterSync) push(ctx context.Context, peers []mesh.Peer) (reached []string) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	stored := make([]bool, len(peers))
	var all sync.WaitGroup
	for i, p := range peers {
		if p.Connection != 0 {
			all.Go(func() { stored[i] = r.deliver(ctx, p.Certificate.Name()) })
		}
	}
	all.Wait()
	for i, p := range peers {
		if stored[i] {
			reached = append(reached, p.Certificate.Name())
		}
	}
	return reached
}

// deliver tries until the node answers, and reports whether it stored the roster.
func (r rosterSync) deliver(ctx context.Context, name string) bool {
	for r.mesh.Trust.IsNode(name) {
		if stored, err := r.exchange(ctx, name); err == nil {
			return stored
		}
		if !sleep(ctx, minBackoff, nil) {
			break
		}
	}
	return false
}

func (r rosterSync) exchange(ctx context.Context, name string) (stored bool, err error) {
	s, err := r.mesh.Open(ctx, name, rosterProtocol)
	if err != nil {
		return false, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if err := wire.Write(s, rosterMessage{Records: r.mesh.Roster().Records()}); err != nil {
		return false, err
	}
	theirs, err := r.receive(s)
	return err == nil && !theirs.Unsaved, err
}

func (r rosterSync) serve(ctx context.Context, s *mesh.Stream) {
	defer s.ResetWith(ctx)()
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	theirs, err := r.receive(s)
	if err != nil {
		return
	}
	saveErr := r.mesh.Trust.Save()
	_ = wire.Write(s, rosterMessage{Records: r.mesh.Roster().RecordsBeyond(theirs.Records), Unsaved: saveErr != nil})
}

func (r rosterSync) receive(s *mesh.Stream) (theirs rosterMessage, err error) {
	if err := wire.Read(s, &theirs); err != nil {
		return theirs, err
	}
	if err := r.mesh.Trust.Enter(theirs.Records[:min(len(theirs.Records), pki.MaxRecords)]...); err != nil {
		r.log.Debug("refused a certificate or a revocation", "from", s.Peer().Name, "error", err)
	}
	return theirs, nil
}
