package discovery

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	syncProtocol = "/edged/sync/1"
	// frameTimeout lets the largest advert cross a link of 150 kbit/s.
	frameTimeout = time.Minute
	maxSyncFrame = maxAdvert + 16<<10
	// maxSyncs keeps a returning node from fetching the same adverts from everyone at once.
	maxSyncs = 3
)

// syncHeader is followed by Records frames of state.Advert.
type syncHeader struct {
	// Recheck asks the server to look at its offer first.
	Recheck bool
	Have    []advertID
	Records int
}

// advertSync leaves both ends with the newer of each advert:
//
//	caller: what I hold
//	server: what I hold, and the records that you lack
//	caller: the records that you lack, if any; the server closes once they are stored
type advertSync struct {
	ctx     context.Context
	mesh    *mesh.Mesh
	adverts *advertStore
	recheck func(context.Context) // Config.Recheck
	log     *slog.Logger

	offered    atomic.Bool // an offer has been set, so recheck may be called
	rechecking semaphore
	syncing    semaphore
	synced     sync.Map // the names of the nodes whose adverts have been compared with ours
}

func newAdvertSync(ctx context.Context, m *mesh.Mesh, adverts *advertStore, recheck func(context.Context), log *slog.Logger) *advertSync {
	return &advertSync{ctx: ctx, mesh: m, adverts: adverts, recheck: recheck, log: log, rechecking: make(semaphore, 1), syncing: make(semaphore, maxSyncs)}
}

// close waits for a recheck that is under way, and lets no other begin.
func (y *advertSync) close() { y.rechecking <- struct{}{} }

func (y *advertSync) hasSynced(name string) bool {
	_, ok := y.synced.Load(name)
	return ok
}

// reconcile syncs with a node, unless the digest of its adverts shows them to be the same as ours.
func (y *advertSync) reconcile(name string, theirs digest) (same bool, err error) {
	if theirs != y.adverts.all().digest() {
		if err := y.syncing.acquire(y.ctx); err != nil {
			return false, err
		}
		defer y.syncing.release()
		// Another sync may have brought the same news meanwhile.
		if theirs != y.adverts.all().digest() {
			return false, y.exchange(y.ctx, name, false)
		}
	}
	y.synced.Store(name, true)
	return true, nil
}

// refresh has a node, which may be this one, re-check its offer, and fetches the result.
func (y *advertSync) refresh(ctx context.Context, name string) error {
	if name == y.adverts.self {
		return y.runRecheck(ctx)
	}
	err := y.exchange(ctx, name, true)
	if _, worded := errors.AsType[*fault.Error](err); err == nil || worded {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.Unreachable, "%s did not say what it offers: %v", name, err).Fix("Check it with `edged peers`, and try again.")
}

func (y *advertSync) runRecheck(ctx context.Context) error {
	if !y.offered.Load() {
		return nil
	}
	select {
	case y.rechecking <- struct{}{}:
		defer y.rechecking.release()
	case <-ctx.Done():
		return ctx.Err()
	case <-y.ctx.Done():
		return y.ctx.Err()
	}
	if y.recheck != nil {
		y.recheck(ctx)
	}
	return nil
}

func (y *advertSync) exchange(ctx context.Context, name string, recheck bool) error {
	s, err := y.mesh.Open(ctx, name, syncProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	if err := sendAdverts(s, syncHeader{Recheck: recheck, Have: y.adverts.all().ids()}, nil); err != nil {
		return err
	}
	theirs, err := y.receive(s)
	if err != nil {
		return err
	}
	y.synced.Store(name, true)
	missing := y.adverts.all().missingFrom(theirs.Have)
	if len(missing) == 0 || recheck { // A query waits on a recheck, and needs only the pull.
		return nil
	}
	if err := sendAdverts(s, syncHeader{}, missing); err != nil {
		return err
	}
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (y *advertSync) serve(s *mesh.Stream) {
	defer s.ResetWith(y.ctx)()
	theirs, err := y.receive(s)
	if err != nil {
		return
	}
	if theirs.Recheck {
		ctx, cancel := context.WithTimeout(y.ctx, frameTimeout)
		defer cancel()
		if err := y.runRecheck(ctx); err != nil {
			return
		}
	}
	ours := y.adverts.all()
	if err := sendAdverts(s, syncHeader{Have: ours.ids()}, ours.missingFrom(theirs.Have)); err == nil {
		_, _ = y.receive(s)
	}
}

func sendAdverts(s *mesh.Stream, header syncHeader, records []state.Advert) error {
	header.Records = len(records)
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if err := wire.Write(s, header); err != nil {
		return err
	}
	for _, record := range records {
		_ = s.SetDeadline(time.Now().Add(frameTimeout))
		if err := wire.Write(s, record); err != nil {
			return err
		}
	}
	return nil
}

// receive reads a header, and stores the adverts that follow it.
func (y *advertSync) receive(s *mesh.Stream) (syncHeader, error) {
	var header syncHeader
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if err := wire.ReadMax(s, &header, maxSyncFrame); err != nil {
		return header, err
	}
	for range min(header.Records, pki.MaxMembers) {
		var record state.Advert
		_ = s.SetDeadline(time.Now().Add(frameTimeout))
		if err := wire.ReadMax(s, &record, maxSyncFrame); err != nil {
			return header, err
		}
		// One bad record must not keep the good ones out.
		if err := y.adverts.accept(record); err != nil {
			y.log.Debug("refused an advert", "from", s.Peer().Name, "error", err)
		}
	}
	return header, nil
}
