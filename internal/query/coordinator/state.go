package coordinator

import (
	"strings"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// queryState is one query, from its arrival to its answer. One goroutine uses it.
type queryState struct {
	Statement
	// internal says that another service wrote it.
	internal bool
	// remote is the requester, unless that is this node.
	remote *remoteRequester
	// whatIf, if set, has the parties for whom the plan is only to be shown.
	whatIf *access.Parties
	// wantVersions asks for the versions of the shards that are read.
	wantVersions bool
	// adjust lets a test change what the planner is told of the cluster.
	adjust func(*joinplan.Problem)

	history
	// plan is that of the latest attempt, or nil if that failed before it had one.
	plan *plan
	// pass is that of the latest run, and earlier the ID of the one before.
	pass    exchange.Pass
	earlier string
	// quotable is the provenance of all that an error may quote, from any run.
	quotable exchange.Provenance
}

func newQuery(req query.Request) *queryState { return &queryState{Statement: Statement{Request: req}} }

// parties returns the members on whose behalf the query runs, as they are now.
func (q *queryState) parties(m *mesh.Mesh) access.Parties {
	if q.whatIf != nil {
		return *q.whatIf
	}
	who := ownParties(m.Self(), q.Bearer)
	if q.remote == nil {
		return who
	}
	// One that is a member no longer has no clearance, and the door will give it nothing.
	who.Requester = privacy.Member{Name: q.remote.name}
	if member, ok := m.Member(q.remote.name); ok {
		who.Requester = q.Bearer.Limit(member)
	}
	return who
}

// ownParties returns those of a query that this node both asks and coordinates.
func ownParties(self privacy.Member, bearer exchange.Bearer) access.Parties {
	return access.Parties{Requester: bearer.Limit(self), Bearer: bearer, Coordinator: self}
}

// askedByOwner reports whether the query's errors go to the node's owner, and to nobody else.
func (q *queryState) askedByOwner() bool {
	return q.remote == nil && q.whatIf == nil && !q.internal && q.Bearer.IsOwner()
}

// nextPass takes a new pass, for another run.
func (q *queryState) nextPass(door *exchange.Door) {
	q.earlier = q.pass.Ticket().ID
	if q.remote != nil {
		q.pass = q.remote.nextPass()
	} else {
		q.pass = door.IssueFor(q.Bearer)
	}
}

// lastPass returns that of the latest run, or a new one if nothing has run.
func (q *queryState) lastPass(door *exchange.Door) exchange.Pass {
	if q.pass.Ticket().ID == "" {
		q.nextPass(door)
	}
	return q.pass
}

// labelled gives a bearer's error the provenance of what it may quote.
func (q *queryState) labelled(door *exchange.Door, err error) error {
	if err == nil || q.Bearer.IsOwner() {
		return err
	}
	return query.LabelledError{Err: err, Pass: q.lastPass(door), Provenance: q.quotable}
}

// requesterCertificate returns that of a remote requester, or else nil.
func (q *queryState) requesterCertificate(m *mesh.Mesh) []byte {
	if q.remote == nil {
		return nil
	}
	cert, _ := m.Roster().Certificate(q.remote.name)
	return cert.Bytes()
}

// remoteRequester is a requester other than this node, for the length of one query.
type remoteRequester struct {
	name string
	// passes has one for each attempt, and used counts those that have been run under.
	passes []exchange.Pass
	used   int
}

func (r *remoteRequester) nextPass() exchange.Pass {
	r.used++
	return r.pass()
}

// pass returns that of the latest attempt, under which the reply is audited.
func (r *remoteRequester) pass() exchange.Pass { return r.passes[max(r.used-1, 0)] }

// checkSigned returns an [*unsignedTables] unless the tickets name the tables of all the paths.
func (r *remoteRequester) checkSigned(paths []access.Path) error {
	var tables []string
	for _, p := range paths {
		if !r.pass().Ticket().Names(p.Table.Name) {
			tables = ordered.Add(tables, p.Table.Name)
		}
	}
	if tables != nil {
		return &unsignedTables{tables}
	}
	return nil
}

// unsignedTables says that a query reads tables which its tickets do not name, so that their owners would refuse.
type unsignedTables struct{ tables []string }

func (u *unsignedTables) Error() string {
	return "the query was not signed for table " + strings.Join(u.tables, " or ")
}
