// Package transfer moves the inputs, modules and outputs that are too large to travel
// with a job's messages. Whoever needs one fetches it straight from the node that holds
// it, so an output goes from stage to stage without passing through the initiator.
package transfer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/tasks/internal/jobwire"
)

// Protocol carries a [Request], and the holder's parcel with the item's bytes.
const Protocol = "/edged/fetch/2"

// Request names an item of a job.
type Request struct {
	// Job is the ID of its ticket, which only its workers know.
	Job  string
	Item jobwire.Item
}

// reply heads an item's bytes, unless it says why there are none.
type reply struct {
	Gone       bool   `msgpack:",omitempty"`
	Unreadable string `msgpack:",omitempty"`
}

// ErrGone is an item that its holder does not have.
var ErrGone = errors.New("its holder no longer has it")

// UnreadableError is an item that its holder cannot read, which no other route would cure.
type UnreadableError string

func (e UnreadableError) Error() string { return string(e) }

// Credentials is what the door asks of all that a job sends.
type Credentials struct {
	Pass       exchange.Pass
	Provenance exchange.Provenance
}

// Request returns the one for an item of the job.
func (c Credentials) Request(item jobwire.Item) Request { return Request{c.Pass.Ticket().ID, item} }

// Role is a node's part in a job. A node may have both.
type Role int

// An initiator holds a job's inputs and modules, and a worker the outputs of its leases.
const (
	Initiator Role = iota
	Worker
)

// Service serves what this node holds, and fetches what others do. It is safe for concurrent use.
type Service struct {
	mesh *mesh.Mesh
	door *exchange.Door
	span *life.Span

	mu      sync.Mutex
	holders map[holderKey]holder
}

type holderKey struct {
	job  string
	role Role
}

type holder struct {
	Credentials
	open func(jobwire.Item) (Source, error)
}

// New returns a service whose transfers end with the span.
func New(m *mesh.Mesh, door *exchange.Door, span *life.Span) *Service {
	return &Service{mesh: m, door: door, span: span, holders: map[holderKey]holder{}}
}

// Offer serves the items that a role holds of a job, until withdraw is called.
func (s *Service) Offer(role Role, job Credentials, open func(jobwire.Item) (Source, error)) (withdraw func()) {
	key := holderKey{job.Pass.Ticket().ID, role}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[key] = holder{job, open}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holders, key)
	}
}

func (s *Service) open(req Request) (Source, Credentials, error) {
	key := holderKey{req.Job, Initiator}
	if req.Item.Lease != 0 {
		key.role = Worker
	}
	s.mu.Lock()
	h, ok := s.holders[key]
	s.mu.Unlock()
	if !ok {
		return Source{}, Credentials{}, ErrGone
	}
	src, err := h.open(req.Item)
	return src, h.Credentials, err
}

// Serve answers a stream of [Protocol].
func (s *Service) Serve(stream *mesh.Stream) {
	conn := jobwire.Conn{Stream: stream}
	var req Request
	if wire.ReadMax(conn, &req, jobwire.MaxText) != nil {
		return
	}
	done, err := s.span.Hold()
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(s.span, conn.Abort)()

	src, job, err := s.open(req)
	if errors.Is(err, ErrGone) {
		_ = wire.Write(stream, exchange.Parcel[reply]{Message: reply{Gone: true}}) // a lost answer says the same
		return
	}
	parcel := exchange.Parcel[reply]{Provenance: job.Provenance.Join(src.Provenance), Size: src.Size}
	if err == nil {
		defer src.Close()
	}
	switch {
	case err != nil:
		parcel.What, parcel.Message.Unreadable = "error", err.Error()
	case req.Item.Lease != 0:
		parcel.What, parcel.Rows = "output", 1
	case req.Item.Module != "":
		parcel.What = "module"
	default:
		parcel.What, parcel.Rows = "input", 1
	}
	if exchange.Send(s.door, job.Pass, stream, parcel, src) != nil {
		conn.Abort()
	}
}

// Fetch returns an item from a node, which may be this one. From another it is at most limit bytes.
func (s *Service) Fetch(ctx context.Context, from string, req Request, limit int64) (Source, error) {
	if from == s.mesh.Self().Name {
		src, _, err := s.open(req)
		if err != nil && !errors.Is(err, ErrGone) {
			err = UnreadableError(err.Error())
		}
		return src, err
	}
	stream, err := s.mesh.Open(ctx, from, Protocol)
	if err != nil {
		return Source{}, err
	}
	return fetchOn(ctx, stream, req, limit)
}

// FetchBeside is Fetch from the very process at the far end of another stream, since a user may run several.
func (s *Service) FetchBeside(ctx context.Context, other *mesh.Stream, req Request, limit int64) (Source, error) {
	stream, err := s.mesh.OpenBeside(ctx, other, Protocol)
	if err != nil {
		return Source{}, err
	}
	return fetchOn(ctx, stream, req, limit)
}

func fetchOn(ctx context.Context, stream *mesh.Stream, req Request, limit int64) (Source, error) {
	conn := jobwire.Conn{Stream: stream}
	unwatch := context.AfterFunc(ctx, conn.Abort)
	end := func() {
		unwatch()
		conn.Abort()
	}
	parcel, err := ask(stream, req, limit)
	if err != nil {
		end()
		return Source{}, err
	}
	return NewSource(conn, parcel.Size, end).With(parcel.Provenance), nil
}

// ask sends a request, and returns the parcel that heads the item's bytes.
func ask(stream *mesh.Stream, req Request, limit int64) (parcel exchange.Parcel[reply], err error) {
	if err := wire.Write(stream, req); err != nil {
		return parcel, err
	}
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	parcel, err = exchange.Receive[reply](stream)
	switch {
	case err != nil:
		return parcel, err
	case parcel.Message.Gone:
		return parcel, ErrGone
	case parcel.Message.Unreadable != "":
		return parcel, UnreadableError(jobwire.Clip(parcel.Message.Unreadable))
	case parcel.Size < 0 || parcel.Size > limit:
		return parcel, jobwire.ErrMalformed
	}
	return parcel, nil
}
