// Package exchange is the one door through which labelled data leaves a node.
//
// The door trusts no plan. It takes the receiver's name from the certificate of
// the connection that it is about to write to, and the requester's from a signed
// ticket. The audit log must have taken the entry before the first byte is
// written, and both members must satisfy the data's label at every write.
package exchange

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/sql/sqltree"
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
	// Bearer asks in the requester's name, and may have less.
	Bearer Bearer `msgpack:",omitempty"`
	// Text is a digest of the query, and Tables names those in it. They are set if the coordinator
	// is not the requester. A site is not shown the text, but gives out no other table under the ticket.
	Text      string   `msgpack:",omitempty"`
	Tables    []string `msgpack:",omitempty"`
	Signature []byte
}

// Names reports whether the ticket is good for a table.
func (t Ticket) Names(table string) bool {
	return t.Requester == t.Coordinator || slices.ContainsFunc(t.Tables, func(name string) bool { return sqltree.Same(name, table) })
}

func (t Ticket) signed() []byte {
	return fmt.Appendf(nil, "%q%q%q%q%d%q%q", t.ID, t.Requester, t.Coordinator, t.Bearer.Token, t.Bearer.Level, t.Text, t.Tables)
}

// Pass is a ticket whose signature has been checked.
type Pass struct {
	ticket  Ticket
	revised func() privacy.Label
}

// Under returns the pass for data whose label may yet change. Before each write,
// the door adds what revised returns to the provenance of all that comes from a table.
func (p Pass) Under(revised func() privacy.Label) Pass { return Pass{p.ticket, revised} }

// current returns a provenance as it must be now.
func (p Pass) current(provenance Provenance) Provenance {
	if p.revised != nil && len(provenance.Tables) > 0 {
		if label := p.revised(); !label.Public() {
			provenance.Label = provenance.Label.Join(label)
		}
	}
	return provenance
}

// Ticket returns the ticket that the pass was made from.
func (p Pass) Ticket() Ticket { return p.ticket }

// Provenance is what data carries wherever it goes, and passes to all that is derived from it.
type Provenance struct {
	Label privacy.Label
	// Tables names its sources, for the audit log and for refusals.
	Tables []string
	// Released says that a release rule brought some of it down, which is always recorded.
	Released bool `msgpack:",omitempty"`
}

// Join returns the provenance of data derived from both m and o.
func (m Provenance) Join(o Provenance) Provenance {
	return Provenance{m.Label.Join(o.Label), slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Tables, o.Tables)))), m.Released || o.Released}
}

// Parcel is what the door sends: a message, and perhaps a body after it.
type Parcel[T any] struct {
	Provenance Provenance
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
func (d *Door) Issue() Pass { return d.IssueFor(Bearer{}) }

// IssueFor is Issue for a query that a bearer asks.
func (d *Door) IssueFor(b Bearer) Pass {
	return NewPass(d.mesh, Ticket{Coordinator: d.mesh.Self().Name, Bearer: b})
}

// NewPass gives a ticket an ID, and signs it as one for a query that this member asks.
func NewPass(m *mesh.Mesh, t Ticket) Pass {
	t.ID, t.Requester = rand.Text(), m.Self().Name
	t.Signature = m.Sign(ticketPurpose, t.signed())
	return Pass{ticket: t}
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
	_, err := d.mesh.Verify(t.Requester, ticketPurpose, t.signed(), t.Signature)
	if err != nil || t.Coordinator != from.Name {
		return Pass{}, fault.New(fault.Refused, "node %s refuses a query that %s did not sign for %s to run", d.mesh.Self().Name, t.Requester, from.Name)
	}
	return Pass{ticket: t}, nil
}

// Permit returns a refusal, and records it, unless the requester and to satisfy the
// provenance's label by the certificates that they have now. So must to by the one that it
// showed, since its name may have passed to another key.
func (d *Door) Permit(pass Pass, to privacy.Member, provenance Provenance) error {
	provenance = pass.current(provenance)
	reason := d.shortfall(pass, to, provenance)
	if reason == "" {
		return nil
	}
	entry := newEntry(pass, to.Name, provenance)
	entry.Reason = reason
	_ = d.audit.record(entry) // the refusal stands whether or not it is on record
	return fault.New(fault.Refused, "node %s refuses to send data from %s (%v) to %s, as %s",
		d.mesh.Self().Name, strings.Join(provenance.Tables, ", "), provenance.Label, to.Name, entry.Reason)
}

// Admits reports whether Permit would. It records nothing, since nothing was asked for.
func (d *Door) Admits(pass Pass, to privacy.Member, provenance Provenance) bool {
	return d.shortfall(pass, to, pass.current(provenance)) == ""
}

// shortfall says who falls short of a provenance and how, or is "".
func (d *Door) shortfall(pass Pass, to privacy.Member, provenance Provenance) string {
	if provenance.Label.Public() && len(provenance.Tables) == 0 {
		return ""
	}
	now := func(name string, b Bearer) string {
		if m, ok := d.mesh.Member(name); ok {
			return provenance.Label.Shortfall(b.Limit(m))
		}
		return "is no member"
	}
	t := pass.ticket
	if i := slices.IndexFunc(provenance.Tables, func(table string) bool { return !t.Names(table) }); i >= 0 {
		return fmt.Sprintf("%s signed no query of %s for %s to run", t.Requester, provenance.Tables[i], t.Coordinator)
	}
	who, why := t.Bearer.Title(t.Requester), now(t.Requester, t.Bearer)
	if why == "" {
		who, why = to.Name, cmp.Or(now(to.Name, Bearer{}), provenance.Label.Shortfall(to))
	}
	if why == "" {
		return ""
	}
	return who + " " + why
}

// Send writes a parcel and Size bytes of body, for as long as the stream's peer may
// have them. An error that is a *fault.Error is the door's, and any other the
// network's. If the door's is also [ErrCut], the stream has been reset.
func Send[T any](d *Door, pass Pass, s *mesh.Stream, p Parcel[T], body io.Reader) error {
	p.Provenance = pass.current(p.Provenance)
	if err := d.Permit(pass, s.Peer(), p.Provenance); err != nil {
		return err
	}
	entry := newEntry(pass, s.Peer().Name, p.Provenance)
	entry.What, entry.Rows, entry.Bytes = p.What, p.Rows, p.Size
	if err := d.record(entry, p.Provenance); err != nil {
		return err
	}
	err := wire.Write(patient{s}, p)
	if err == nil && p.Size > 0 {
		_, err = io.CopyN(guarded{patient{s}, func() error { return d.Permit(pass, s.Peer(), p.Provenance) }}, body, p.Size)
	}
	return err
}

// record logs data that is about to leave, unless it is public and was never anything else.
func (d *Door) record(entry Entry, provenance Provenance) error {
	if entry.Allowed = true; provenance.Label.Public() && !provenance.Released {
		return nil
	}
	if err := d.audit.record(entry); err != nil {
		e := fault.From(disk.CannotWrite("its audit log", err))
		return fault.New(fault.Failed, "node %s sends no labelled data: %s", d.mesh.Self().Name, e.Cause).Fix("%s", e.Remedy)
	}
	return nil
}

// ErrCut says that the door shut in the middle of a body.
var ErrCut = errors.New("the transfer was cut short")

// guarded asks again before each write, so that a label that is tightened, or a
// certificate that is lowered, stops a transfer that is under way.
type guarded struct {
	out    patient
	permit func() error
}

func (g guarded) Write(b []byte) (int, error) {
	if err := g.permit(); err != nil {
		_ = g.out.Reset() // which also drops what the transport has not yet sent
		return 0, errors.Join(err, ErrCut)
	}
	return g.out.Write(b)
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
