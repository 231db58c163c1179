package exchange

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

const ticketPurpose = "ticket/1"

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

// current returns the provenance with any revision of its label.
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
