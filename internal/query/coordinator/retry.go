package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

const (
	// Only the first fastFailoverAttempts give a site up early, which leaves the rest for real failures.
	fastFailoverAttempts = 3
	// refreshTimeout bounds the wait for fresh adverts.
	refreshTimeout = 3 * time.Second
)

// remedy is what the next attempt does differently.
type remedy int

const (
	// refreshAll fetches the adverts, once, since the change that would let the query run may be
	// only a moment old. They are those of the live nodes, and of the site if one is named.
	refreshAll remedy = iota
	// refreshSite fetches the advert of a site that is not as it said.
	refreshSite
	// disableRules plans without some rules.
	disableRules
	// dropSite plans without a site that stopped answering, or has no room.
	dropSite
	// reconnectSite is dropSite for one whose stream ended, which it also does
	// when the site restarts or the mesh finds another way. It is asked once more.
	reconnectSite
	// suspectSite prefers other copies to a site that fell silent for a moment.
	suspectSite
	// runAlone gives each fragment all the memory of a site that ran out beside other queries.
	runAlone
	// dropLink plans without a direct link between two other sites.
	dropLink
)

// retryable is a failure after which another plan may succeed.
type retryable struct {
	// err is what to tell the user if none does.
	err    error
	remedy remedy
	// Each remedy has at most one of these.
	site  string
	link  protocol.Route
	rules query.Rules
}

func (r *retryable) Error() string { return fmt.Sprint(r.err) }

func retryWithout(rules query.Rules, err error) *retryable {
	return &retryable{err: err, remedy: disableRules, rules: rules}
}

// retryIfRefused makes a refusal retryable, since a label may have changed a moment ago. That
// this node is ineligible is final if another is not, as the requester can ask there.
func retryIfRefused(err error) error {
	_, refused := errors.AsType[*query.Refusal](err)
	ineligible, _ := errors.AsType[*access.Ineligible](err)
	if refused || ineligible != nil && len(ineligible.Eligible) == 0 {
		return &retryable{err: err}
	}
	return err
}

// lostSite returns the failure for a site that stopped answering. If a third node was in between, that may be the one at fault.
func lostSite(site, via string, why error) error {
	err := fault.New(fault.Unreachable, "node %s stopped answering (%v)", site, fault.From(why).Cause)
	switch {
	case via != "":
		return retryWithout(query.Rules{Detours: true}, err)
	case errors.Is(why, mesh.ErrBroke):
		return &retryable{err: err, remedy: reconnectSite, site: site}
	}
	return &retryable{err: err, remedy: dropSite, site: site}
}

// reportedFailure returns a site's failure, as retryable if another plan could avoid it.
// The coordinator is the node self, and the plan was made without the rules in off.
func reportedFailure(report protocol.Report, site, self string, off query.Rules) error {
	err := report.Failure
	if err.Kind < fault.Failed || err.Kind > fault.Unreachable {
		err.Kind = fault.Failed
	}
	switch link := report.Link; {
	case report.Outdated != "":
		return retryWithout(query.Rules{Split: sqlsplit.Shardwise}, err)
	case report.OtherHash:
		return retryWithout(query.Rules{Split: sqlsplit.HashedKeys}, err)
	case report.Changed:
		return &retryable{err: err, remedy: refreshSite, site: site}
	case report.Crowded:
		return &retryable{err: err, remedy: runAlone, site: site}
	case report.Busy && site != self:
		return &retryable{err: err, remedy: dropSite, site: site}
	case link == nil || link.From == link.To || link.From != site && link.To != site:
		return err
	case link.Via != "" && !off.Detours:
		return retryWithout(query.Rules{Detours: true}, err)
	case link.From == self:
		return &retryable{err: err, remedy: reconnectSite, site: link.To}
	case link.To == self:
		return &retryable{err: err, remedy: reconnectSite, site: link.From}
	default:
		return &retryable{err: err, remedy: dropLink, link: protocol.Route{From: link.From, To: link.To}}
	}
}

// history is what a query's failed attempts have shown.
type history struct {
	// attempts counts the present one too.
	attempts int
	// disabled is the rules that the next plan must not use: those that the query began without, and those that failed it.
	disabled query.Rules
	// lost holds the sites to do without, and why.
	lost        map[string]error
	brokenLinks map[protocol.Route]bool
	// retried holds the sites that failed once and were asked again.
	retried []string
	// alone holds the sites at which each fragment is to have all the memory.
	alone []string
	// refreshedAll says that all adverts have been fetched, and refreshedStale that one known to be old has.
	refreshedAll, refreshedStale bool
}

func newHistory(disabled query.Rules) history {
	return history{disabled: disabled, lost: map[string]error{}, brokenLinks: map[protocol.Route]bool{}}
}

// loseSite does without a site from now on, unless it is worth one more try, as it has restarted or is reached another way.
func (h *history) loseSite(failure *retryable, planned, now discovery.Snapshot) {
	was, _ := planned.Node(failure.site)
	is, _ := now.Node(failure.site)
	mayAnswer := is.Alive && (failure.remedy == reconnectSite || is.Relay != was.Relay)
	if mayAnswer && !slices.Contains(h.retried, failure.site) {
		h.retried = append(h.retried, failure.site)
		return
	}
	h.lost[failure.site] = failure.err
}

// retryOnce is for work that reads adverts and no data. If it fails in a way that fresher ones may cure, it is done again.
func retryOnce(ctx context.Context, cluster Cluster, work func() error) error {
	refresh(ctx, cluster, isStale)
	err := work()
	if _, ok := errors.AsType[*retryable](err); ok {
		refresh(ctx, cluster, isAlive)
		err = work()
	}
	if failure, ok := errors.AsType[*retryable](err); ok {
		return failure.err
	}
	return err
}

// refresh fetches some nodes' adverts.
func refresh(ctx context.Context, cluster Cluster, which func(discovery.Node) bool) {
	var names []string
	for _, n := range cluster.Snapshot().Nodes {
		if which(n) {
			names = append(names, n.Member.Name)
		}
	}
	if len(names) > 0 {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		_ = cluster.Refresh(ctx, names...) // planning reports a node that is needed and still missing
	}
}

func isAlive(n discovery.Node) bool { return n.Alive }

// isStale reports whether a node has announced an advert that can be fetched, and has not been.
func isStale(n discovery.Node) bool { return n.Alive && n.Stale }
