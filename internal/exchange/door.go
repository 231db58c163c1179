// Package exchange is the one door through which labelled data leaves a node.
//
// The door trusts no plan. It takes the receiver's level and tags from the
// certificate of the connection that it is about to write to, and the
// requester's from a signed ticket. Both must satisfy the data's label, and the
// audit log must have taken the entry, before the first byte is written.
package exchange

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/wire"
	"github.com/edged/edged/privacy"
)

const (
	ticketPurpose = "ticket/1"
	// Stall is how long a transfer may go without progress.
	Stall = 15 * time.Second
)

// Ticket says on whose behalf a query runs, and which node directs it.
type Ticket struct {
	ID          string
	Requester   string
	Coordinator string
	Signature   []byte
}

func (t Ticket) signed() []byte { return fmt.Appendf(nil, "%q%q%q", t.ID, t.Requester, t.Coordinator) }

// Pass is a ticket whose signature has been checked.
type Pass struct {
	ticket    Ticket
	requester privacy.Member
}

// Ticket returns the ticket that the pass was made from.
func (p Pass) Ticket() Ticket { return p.ticket }

// Mark is what data carries wherever it goes, and passes to all that is derived from it.
type Mark struct {
	Label privacy.Label
	// Tables names its sources, for the audit log and for refusals.
	Tables []string
}

// Join returns the mark of data derived from both m and o.
func (m Mark) Join(o Mark) Mark {
	return Mark{m.Label.Join(o.Label), slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Tables, o.Tables))))}
}

// Parcel is what the door sends: a message, and perhaps a body after it.
type Parcel[T any] struct {
	Mark Mark
	// What says in a word what it holds.
	What    string
	Message T
	Rows    int64
	// Size is the length of the body.
	Size int64
}

// Door checks and records what leaves a node. It is safe for concurrent use.
type Door struct {
	mesh  *mesh.Mesh
	audit *Audit
}

// NewDoor returns the door of a node.
func NewDoor(m *mesh.Mesh, audit *Audit) *Door { return &Door{mesh: m, audit: audit} }

// Issue returns a pass for a query that this node both asks and directs.
func (d *Door) Issue() Pass {
	self := d.mesh.Self()
	return Pass{NewTicket(d.mesh, self.Name), self}
}

// NewTicket signs a ticket for a query that this member asks, and the named node directs.
func NewTicket(m *mesh.Mesh, coordinator string) Ticket {
	t := Ticket{ID: rand.Text(), Requester: m.Self().Name, Coordinator: coordinator}
	t.Signature = m.Sign(ticketPurpose, t.signed())
	return t
}

// Accept checks a ticket that arrived from its requester, for this node to direct.
func (d *Door) Accept(t Ticket, from privacy.Member) (Pass, error) {
	if t.Requester != from.Name {
		return Pass{}, fault.New(fault.Refused, "node %s refuses a query that %s asks in another's name", d.mesh.Self().Name, from.Name)
	}
	return d.Verify(t, d.mesh.Self())
}

// Verify checks a ticket that arrived from a member, which must be its coordinator.
func (d *Door) Verify(t Ticket, from privacy.Member) (Pass, error) {
	requester, err := d.mesh.Verify(t.Requester, ticketPurpose, t.signed(), t.Signature)
	if err != nil || t.Coordinator != from.Name {
		return Pass{}, fault.New(fault.Refused, "node %s refuses a query that %s did not sign for %s to run", d.mesh.Self().Name, t.Requester, from.Name)
	}
	return Pass{t, requester}, nil
}

// Permit returns a refusal, and records it, unless both the requester and to
// satisfy the mark's label.
func (d *Door) Permit(pass Pass, to privacy.Member, mark Mark) error {
	for _, m := range []privacy.Member{pass.requester, to} {
		if why := mark.Label.Shortfall(m); why != "" {
			entry := newEntry(pass, to, mark)
			entry.Reason = m.Name + " " + why
			_ = d.audit.record(entry) // the refusal stands whether or not it is on record
			return fault.New(fault.Refused, "node %s refuses to send data from %s (%v) to %s, as %s",
				d.mesh.Self().Name, strings.Join(mark.Tables, ", "), mark.Label, to.Name, entry.Reason)
		}
	}
	return nil
}

// Send writes a parcel and Size bytes of body, if the stream's peer may have them.
// An error that is a *fault.Error is the door's, and any other the network's.
func Send[T any](d *Door, pass Pass, s *mesh.Stream, p Parcel[T], body io.Reader) error {
	if err := d.Permit(pass, s.Peer(), p.Mark); err != nil {
		return err
	}
	if !p.Mark.Label.Public() {
		entry := newEntry(pass, s.Peer(), p.Mark)
		entry.What, entry.Rows, entry.Bytes, entry.Allowed = p.What, p.Rows, p.Size, true
		if err := d.audit.record(entry); err != nil {
			return fault.New(fault.Failed, "node %s cannot write its audit log, so it sends no labelled data: %v", d.mesh.Self().Name, err).
				Fix("Free space on that node's disk.")
		}
	}
	err := wire.Write(patient{s}, p)
	if err == nil && p.Size > 0 {
		_, err = io.CopyN(patient{s}, body, p.Size)
	}
	return err
}

// Receive reads a parcel. Its body, if any, is next on the stream: see ReadBody.
func Receive[T any](s *mesh.Stream) (p Parcel[T], err error) {
	err = wire.Read(s, &p)
	return p, err
}

// ReceiveWithin is Receive from a peer that is lost once it sends nothing for so long.
func ReceiveWithin[T any](s *mesh.Stream, silence time.Duration) (p Parcel[T], err error) {
	err = wire.Read(listening{s, silence}, &p)
	return p, err
}

// ReadBody copies a body of the given size. A stream that ends short of it is an error.
func ReadBody(into io.Writer, s *mesh.Stream, size int64) error {
	_, err := io.CopyN(into, listening{s, Stall}, size)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// patient waits on a stream for as long as it makes progress.
type patient struct{ *mesh.Stream }

func (p patient) Write(b []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(Stall)) // a dead stream fails the write itself
	return p.Stream.Write(b)
}

// listening reads from a stream for as long as no silence is too long.
type listening struct {
	*mesh.Stream
	silence time.Duration
}

func (l listening) Read(b []byte) (int, error) {
	_ = l.SetReadDeadline(time.Now().Add(l.silence))
	return l.Stream.Read(b)
}
