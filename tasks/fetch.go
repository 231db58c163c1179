package tasks

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

// overlap is how many bytes of one transfer may remain when the next is asked
// for, so that the link does not idle for a round trip between them.
const overlap = 128 << 10

// source is bytes of a known size. Its reader fails if it cannot give them all.
type source struct {
	io.ReadCloser
	size int64
	// provenance is what they carry, beside the job's.
	provenance exchange.Provenance
}

var errGone = errors.New("its holder no longer has it")

// unreadable is an input that its holder cannot read, which no other route would cure.
type unreadable string

func (u unreadable) Error() string { return string(u) }

// open returns what this node holds for a job, with the job's pass and provenance.
func (s *Service) open(f fetch) (src source, grant *credentials, err error) {
	s.mu.Lock()
	session, run := s.sessions[f.Job], s.byTicket[f.Job]
	s.mu.Unlock()
	switch {
	case f.Item.Lease != 0 && session != nil:
		src, err = session.output(f.Item.Lease)
		return src, &session.credentials, err
	case f.Item.Lease == 0 && run != nil:
		src, err = run.input(f.Item)
		return src, &run.credentials, err
	}
	return source{}, nil, errGone
}

// credentials is what the door asks of all that a job sends.
type credentials struct {
	pass       exchange.Pass
	provenance exchange.Provenance
}

func (s *Service) serveFetch(stream *mesh.Stream) {
	var f fetch
	if wire.ReadMax(conduit{stream: stream}, &f, maxText) != nil {
		return
	}
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	src, grant, err := s.open(f)
	if errors.Is(err, errGone) {
		_ = wire.Write(stream, exchange.Parcel[fetched]{Message: fetched{Gone: true}}) // a lost answer says the same
		return
	}
	parcel := exchange.Parcel[fetched]{Provenance: grant.provenance.Join(src.provenance), What: "input", Rows: 1, Size: src.size}
	switch {
	case err != nil:
		parcel.What, parcel.Rows, parcel.Message.Unreadable = "error", 0, err.Error()
	case f.Item.Lease != 0:
		parcel.What = "output"
	case f.Item.Module != "":
		parcel.What, parcel.Rows = "module", 0
	}
	if err == nil {
		defer src.Close()
	}
	if exchange.Send(s.door, grant.pass, stream, parcel, src) != nil {
		_ = stream.Reset()
	}
}

// fetch returns an item from a node, which may be this one. It is at most limit bytes.
func (s *Service) fetch(ctx context.Context, from string, f fetch, limit int64) (source, error) {
	if from == s.name() {
		src, _, err := s.open(f)
		if err != nil && !errors.Is(err, errGone) {
			err = unreadable(err.Error())
		}
		return src, err
	}
	stream, err := s.mesh.Open(ctx, from, fetchProtocol)
	if err != nil {
		return source{}, err
	}
	return fetchOn(ctx, stream, f, limit)
}

// fetch goes to the very process that hired this node, since a user may run several.
func (w *session) fetch(ctx context.Context, from string, f fetch, limit int64) (source, error) {
	if w.hiredOn == nil || from != w.initiator.Name {
		return w.Service.fetch(ctx, from, f, limit)
	}
	stream, err := w.mesh.OpenBeside(ctx, w.hiredOn, fetchProtocol)
	if err != nil {
		return source{}, err
	}
	return fetchOn(ctx, stream, f, limit)
}

func fetchOn(ctx context.Context, stream *mesh.Stream, f fetch, limit int64) (_ source, err error) {
	c := conduit{stream: stream}
	stop := context.AfterFunc(ctx, c.abandon)
	end := closer(func() {
		stop()
		c.abandon()
	})
	var parcel exchange.Parcel[fetched]
	if err = wire.Write(stream, f); err == nil {
		_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the read itself
		parcel, err = exchange.Receive[fetched](stream)
	}
	switch {
	case err != nil:
	case parcel.Message.Gone:
		err = errGone
	case parcel.Message.Unreadable != "":
		err = unreadable(trimmed(parcel.Message.Unreadable))
	case parcel.Size < 0 || parcel.Size > limit:
		err = errMalformed
	default:
		return exactly(c, parcel.Size, end).withProvenance(parcel.Provenance), nil
	}
	end()
	return source{}, err
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

// exactly returns a source of the next size bytes of r.
func exactly(r io.Reader, size int64, c io.Closer) source {
	return source{ReadCloser: &exact{io.LimitedReader{R: r, N: size}, c}, size: size}
}

func inMemory(data []byte) source {
	return source{ReadCloser: io.NopCloser(bytes.NewReader(data)), size: int64(len(data))}
}

func (s source) withProvenance(provenance exchange.Provenance) source {
	s.provenance = provenance
	return s
}

type exact struct {
	rest io.LimitedReader
	io.Closer
}

func (e *exact) Read(p []byte) (int, error) {
	n, err := e.rest.Read(p)
	if errors.Is(err, io.EOF) && e.rest.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// line makes goroutines take turns, as for a link, where the first transfer must not
// be slowed by the rest. Only one goroutine may join it.
type line struct{ last <-chan struct{} }

// turn is a place in a line.
type turn struct {
	after <-chan struct{}
	// pass lets the next go. It must be called in the end.
	pass func()
}

func (l *line) join() turn {
	done := make(chan struct{})
	t := turn{after: l.last, pass: sync.OnceFunc(func() { close(done) })}
	l.last = done
	return t
}

// wait returns once those ahead have passed, which they soon do if the job has ended.
func (t turn) wait() {
	if t.after != nil {
		<-t.after
	}
}

// copy moves all of a source, and passes the turn shortly before its end.
func (t turn) copy(into io.Writer, src source) error {
	_, err := io.CopyN(into, src, max(src.size-overlap, 0))
	if t.pass(); err == nil {
		_, err = io.Copy(into, src)
	}
	return err
}
