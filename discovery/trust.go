package discovery

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

// One round trip leaves both ends with the same roster: the caller sends all its
// records, and the server stores them and answers with those that the caller lacks.
// It is apart from the sync, so that no revocation waits behind a large advert.
const (
	rosterProtocol = "/edged/roster/1"
	// spreadTimeout is how long a change waits for the nodes that were alive.
	spreadTimeout = 5 * time.Second
)

type rosterMessage struct {
	Records [][]byte
	// Unsaved says that the sender enforces the records, but could not store them.
	Unsaved bool `msgpack:",omitempty"`
}

var errUnsaved = errors.New("it cannot save its roster")

func exchangeRosters(ctx context.Context, m *mesh.Mesh, log *slog.Logger, name string) error {
	s, err := m.Open(ctx, name, rosterProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if err := wire.Write(s, rosterMessage{Records: m.Roster().Records()}); err != nil {
		return err
	}
	theirs, err := receiveRoster(m, log, s)
	if err == nil && theirs.Unsaved {
		return errUnsaved
	}
	return err
}

func (d *Discovery) serveRoster(s *mesh.Stream) {
	defer s.ResetWith(d.ctx)()
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if theirs, err := receiveRoster(d.mesh, d.log, s); err == nil {
		_ = wire.Write(s, rosterMessage{Unsaved: d.mesh.Trust.Save() != nil, Records: d.mesh.Roster().RecordsBeyond(theirs.Records)})
	}
}

func receiveRoster(m *mesh.Mesh, log *slog.Logger, s *mesh.Stream) (theirs rosterMessage, err error) {
	if err := wire.Read(s, &theirs); err != nil {
		return theirs, err
	}
	if err := m.Trust.Enter(theirs.Records[:min(len(theirs.Records), pki.MaxRecords)]...); err != nil {
		log.Debug("refused a certificate or a revocation", "from", s.Peer().Name, "error", err)
	}
	return theirs, nil
}

// Spread calls change, which alters the mesh's roster, and takes the result to every
// node that is alive. It returns within five seconds, with the nodes that have not
// stored it. They pull it later from any node that has.
func (d *Discovery) Spread(ctx context.Context, change func() error) (unreached []string, err error) {
	// Before the change, which may end the very connection that it has to cross.
	before := d.mesh.Peers()
	if err := change(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	reached := make([]string, len(before))
	var all sync.WaitGroup
	for i, p := range before {
		all.Go(func() {
			if name := p.Certificate.Name(); p.Connection != 0 && d.deliverRoster(ctx, name) {
				reached[i] = name
			}
		})
	}
	all.Wait()
	for _, p := range d.mesh.Peers() {
		if name := p.Certificate.Name(); !slices.Contains(reached, name) {
			unreached = append(unreached, name)
		}
	}
	return unreached, nil
}

func (d *Discovery) deliverRoster(ctx context.Context, name string) bool {
	for d.mesh.Trust.IsNode(name) {
		if err := exchangeRosters(ctx, d.mesh, d.log, name); err == nil || errors.Is(err, errUnsaved) || !pause(ctx, minRetry, nil) {
			return err == nil
		}
	}
	return false
}

// SetKeyHolder has this node's advert say that it holds the cluster key, when that
// has come to its folder since the start.
func (d *Discovery) SetKeyHolder() error { return d.adverts.setKeyHolder() }

// noteTrust logs how the roster has changed, and passes the news on by polling every
// peer. A new member is passed on only by a key holder, or each join would draw n² polls.
func (d *Discovery) noteTrust(before, now pki.Roster) {
	if before.Digest() == now.Digest() {
		return
	}
	news := d.adverts.get(d.self).KeyHolder
	for _, v := range now.Revocations() {
		if name := v.Name(); !before.Revoked(name) {
			news = true
			d.log.Info("a member was revoked", "member", name)
			d.adverts.forget(name)
		}
	}
	for _, cert := range now.Certificates() {
		old, known := before.Certificate(cert.Name())
		if !known || old.Equal(cert) {
			continue
		}
		what, m := "a member's certificate has changed", cert.Member()
		if news = true; old.Key() != cert.Key() {
			what = "a member was replaced"
		}
		d.log.Info(what, "member", m.Name, "level", m.Level, "tags", strings.Join(m.Tags, ","))
	}
	if !news {
		return
	}
	// Not by a notice, which a gap in gossipsub's overlay would leave to the next routine poll.
	for _, p := range d.mesh.Peers() {
		if p.Connection != 0 {
			d.poke(p.Certificate.Name())
		}
	}
}
