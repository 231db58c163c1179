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
	"github.com/edged/edged/privacy"
)

// StallTimeout is how long a transfer may go without progress.
const StallTimeout = 15 * time.Second

// Provenance is what data carries wherever it goes, and passes to all that is derived from it.
type Provenance struct {
	Label privacy.Label
	// Tables names its sources, for the audit log and for refusals.
	Tables []string
	// Released says that a release rule brought some of it down, which is always recorded.
	Released bool `msgpack:",omitempty"`
}

// Join returns the provenance of data derived from both p and o.
func (p Provenance) Join(o Provenance) Provenance {
	return Provenance{
		Label:    p.Label.Join(o.Label),
		Tables:   slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Tables, o.Tables)))),
		Released: p.Released || o.Released,
	}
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

// Permit returns a refusal, and records it, unless the requester and the receiver satisfy the
// data's label by the certificates that they have now. The receiver must also by the one that
// it showed, since its name may have passed to another key.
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

// shortfall says who falls short of the data's label and how, or is "".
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
// network's. If the door's is also [ErrInterrupted], the stream has been reset.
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
	return write(d, pass, s, p, body)
}

// write sends a parcel that is permitted and on record.
func write[T any](d *Door, pass Pass, s *mesh.Stream, p Parcel[T], body io.Reader) error {
	err := wire.Write(deadlineWriter{s}, p)
	if err == nil && p.Size > 0 {
		_, err = io.CopyN(guardedWriter{deadlineWriter{s}, func() error { return d.Permit(pass, s.Peer(), p.Provenance) }}, body, p.Size)
	}
	return err
}

// record logs data that is about to leave, unless it is public and was never anything else.
func (d *Door) record(entry Entry, provenance Provenance) error {
	entry.Allowed = true
	if provenance.Label.Public() && !provenance.Released {
		return nil
	}
	if err := d.audit.record(entry); err != nil {
		e := fault.From(disk.CannotWrite("its audit log", err))
		return fault.New(fault.Failed, "node %s sends no labelled data: %s", d.mesh.Self().Name, e.Cause).Fix("%s", e.Remedy)
	}
	return nil
}

// ErrInterrupted says that the door shut in the middle of a body.
var ErrInterrupted = errors.New("the transfer was cut short")

// guardedWriter asks again before each write, so that a label that is tightened, or a
// certificate that is lowered, stops a transfer that is under way.
type guardedWriter struct {
	out    deadlineWriter
	permit func() error
}

func (g guardedWriter) Write(b []byte) (int, error) {
	if err := g.permit(); err != nil {
		_ = g.out.Reset() // which also drops what the transport has not yet sent
		return 0, errors.Join(err, ErrInterrupted)
	}
	return g.out.Write(b)
}

// deadlineWriter fails a write that makes no progress for StallTimeout.
type deadlineWriter struct{ *mesh.Stream }

func (w deadlineWriter) Write(b []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(StallTimeout)) // a dead stream fails the write itself
	return w.Stream.Write(b)
}
