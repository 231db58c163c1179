package discovery

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// A sync leaves both ends with the newer of each advert:
//
//	caller: what I hold
//	server: what I hold, and the records that you lack
//	caller: the records that you lack, if any; the server closes once they are stored
const (
	syncProtocol = "/edged/sync/1"
	// frameTimeout lets the largest advert cross a link of 150 kbit/s.
	frameTimeout = time.Minute
	maxSyncFrame = maxAdvert + 16<<10
	// maxSyncs keeps a returning node from fetching the same adverts from everyone at once.
	maxSyncs = 3
)

// stamp says which advert of one node is held.
type stamp struct {
	Name    string
	Version version
}

// syncHeader is followed by Records frames of state.Advert.
type syncHeader struct {
	Recheck bool
	Have    []stamp
	Records int
}

// holding is a stamp and the record that it stands for.
type holding struct {
	stamp
	record state.Advert
}

type holdings []holding

func (d *Discovery) holdings() (all holdings) {
	for _, cert := range d.mesh.Roster().Certificates() {
		if a := d.adverts.get(cert.Name()); a.signed.Body != nil {
			all = append(all, holding{stamp{cert.Name(), a.version()}, a.signed})
		}
	}
	return all
}

func (hs holdings) stamps() []stamp {
	stamps := make([]stamp, len(hs))
	for i, h := range hs {
		stamps[i] = h.stamp
	}
	return stamps
}

// digest is equal on two nodes exactly when a sync between them would move nothing.
func (hs holdings) digest() digest {
	var b []byte
	for _, h := range hs {
		b = binary.AppendUvarint(append(append(b, h.Name...), 0), h.Version.Epoch)
		b = append(b, h.Version.Digest[:]...)
	}
	return digestOf(b)
}

func (hs holdings) missingFrom(theirs []stamp) []state.Advert {
	have := make(map[string]stamp, len(hs))
	for _, s := range theirs[:min(len(theirs), pki.MaxMembers)] {
		have[s.Name] = s
	}
	var records []state.Advert
	for _, h := range hs {
		if h.Version.after(have[h.Name].Version) {
			records = append(records, h.record)
		}
	}
	return records
}

func (d *Discovery) sync(ctx context.Context, name string, recheck bool) error {
	s, err := d.mesh.Open(ctx, name, syncProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	if err := sendRecords(s, syncHeader{Recheck: recheck, Have: d.holdings().stamps()}, nil); err != nil {
		return err
	}
	theirs, err := d.receiveRecords(s)
	if err != nil {
		return err
	}
	d.heard.Store(name, true)
	records := d.holdings().missingFrom(theirs.Have)
	if len(records) == 0 || recheck { // A query waits on a recheck, and needs only the pull.
		return nil
	}
	if err := sendRecords(s, syncHeader{}, records); err != nil {
		return err
	}
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (d *Discovery) serveSync(s *mesh.Stream) {
	defer s.ResetWith(d.ctx)()
	theirs, err := d.receiveRecords(s)
	if err == nil && theirs.Recheck {
		ctx, cancel := context.WithTimeout(d.ctx, frameTimeout)
		defer cancel()
		err = d.runRecheck(ctx)
	}
	if err != nil {
		return
	}
	ours := d.holdings()
	if sendRecords(s, syncHeader{Have: ours.stamps()}, ours.missingFrom(theirs.Have)) == nil {
		_, _ = d.receiveRecords(s)
	}
}

func sendRecords(s *mesh.Stream, header syncHeader, records []state.Advert) error {
	header.Records = len(records)
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	err := wire.Write(s, header)
	for i := 0; err == nil && i < len(records); i++ {
		_ = s.SetDeadline(time.Now().Add(frameTimeout))
		err = wire.Write(s, records[i])
	}
	return err
}

func (d *Discovery) receiveRecords(s *mesh.Stream) (syncHeader, error) {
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
		if err := d.adverts.accept(record); err != nil {
			d.log.Debug("refused an advert", "from", s.Peer().Name, "error", err)
		}
	}
	return header, nil
}
