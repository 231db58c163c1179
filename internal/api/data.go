package api

import (
	"time"

	"github.com/edged/edged/privacy"
)

// QueryRequest is one SELECT.
type QueryRequest struct {
	SQL string `json:"sql"`
	// Params are the values of $1, $2 and so on.
	Params []Param `json:"params,omitempty"`
	// Zone, if set, is the time zone in place of the node's.
	Zone string `json:"zone,omitempty"`
	// AllowPartial accepts an answer that lacks unreachable shards, with a warning for each.
	AllowPartial bool `json:"allow_partial,omitempty"`
	// Without names parts of the planner to switch off, to measure what each gains. See [query.Request].
	Without []string `json:"without,omitempty"`
	// WithPlan asks for the measured plan in the answer's head.
	WithPlan bool `json:"with_plan,omitempty"`
	// Progress asks for that of a long query, for rows that are a [Follower].
	Progress bool `json:"progress,omitempty"`
}

// ExplainRequest is a query to plan, and for an analysis also to run.
type ExplainRequest struct {
	QueryRequest
	Analyze bool `json:"analyze,omitempty"`
	// As names a member for whom to plan, in place of the one that asks.
	As string `json:"as,omitempty"`
}

// Column is a column of a table or of an answer, with its DuckDB type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Label is a [privacy.Label] in JSON.
type Label struct {
	Level privacy.Level  `json:"level"`
	Allow []privacy.List `json:"allow,omitempty"`
}

func (l Label) String() string { return privacy.Label(l).String() }

// Plan is how a query is answered.
type Plan struct {
	EstimatedMS float64 `json:"estimated_ms"`
	// MeasuredMS is absent unless the query was run.
	MeasuredMS *float64 `json:"measured_ms,omitempty"`
	// Exact says that the search left no plan out.
	Exact bool `json:"exact"`
	// Fragments come each after its inputs. The last yields the answer.
	Fragments []Fragment `json:"fragments"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Fragment is one statement at one site.
type Fragment struct {
	// ID counts from 1, in the order of the plan.
	ID        int        `json:"id"`
	Site      string     `json:"site"`
	Steps     []string   `json:"steps"`
	Inputs    []int      `json:"inputs"`
	Label     Label      `json:"label"`
	Estimated Output     `json:"estimated"`
	Measured  *Output    `json:"measured,omitempty"`
	RuledOut  []RuledOut `json:"ruled_out,omitempty"`
	Detours   []Detour   `json:"detours,omitempty"`
	SQL       string     `json:"sql"`
}

// Detour is a transfer that is expected to pass through a third node.
type Detour struct {
	To  string `json:"to"`
	Via string `json:"via"`
}

// Output is the size of a fragment's result, and when it is ready, from the start of the query.
type Output struct {
	Rows    float64 `json:"rows"`
	Bytes   float64 `json:"bytes"`
	ReadyMS float64 `json:"ready_ms"`
}

// RuledOut is a node that may not see a fragment's data.
type RuledOut struct {
	Site string `json:"site"`
	Why  string `json:"why"`
}

// Table is all the shards of one name.
type Table struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	Shards  []Shard  `json:"shards"`
	// Warnings tell of shards that are unavailable or that disagree.
	Warnings []string `json:"warnings,omitempty"`
}

// Shard is one node's part of a table.
type Shard struct {
	Node    string `json:"node"`
	Replica string `json:"replica,omitempty"`
	Stream  bool   `json:"stream,omitempty"`
	// State is "ready", "unavailable", "missing" from its node's config, or "down" if its node is.
	State string `json:"state"`
	Label Label  `json:"label"`
	// Hidden says that the asker falls short of the label, and is shown no count, and no column but those of its rules.
	Hidden     bool          `json:"hidden,omitempty"`
	RowsApprox uint64        `json:"rows_approx"`
	Columns    []ShardColumn `json:"columns"`
	Releases   []Release     `json:"releases,omitempty"`
}

// Access is a label, and the members that satisfy it.
type Access struct {
	Label   Label    `json:"label"`
	Readers []string `json:"readers"`
}

// ShardColumn is a column of a shard, and who may read it.
type ShardColumn struct {
	Column
	Access
}

// Release is a release rule, and who may have its cells.
type Release struct {
	Aggregates []string `json:"aggregates"`
	By         []string `json:"by"`
	MinRows    int      `json:"min_rows"`
	Unit       string   `json:"unit,omitempty"`
	Access
}

// Audit is a node's audit log.
type Audit struct {
	Entries []AuditEntry `json:"entries"`
	// Torn counts the lines that a crash cut short.
	Torn int `json:"torn,omitempty"`
	// Damage names the lines that cannot be read, and ends with the remedy.
	Damage string `json:"damage,omitempty"`
}

// AuditEntry is labelled data that the node sent or refused.
type AuditEntry struct {
	Time      time.Time `json:"time"`
	Query     string    `json:"query"`
	To        string    `json:"to"`
	Requester string    `json:"requester"`
	// Token names the requester's, if it was one of those that asked.
	Token string `json:"token,omitempty"`
	// Coordinator is the node that directed the query, if that was not the requester. Text is then the digest that the requester signed.
	Coordinator string   `json:"coordinator,omitempty"`
	Text        string   `json:"text_digest,omitempty"`
	Tables      []string `json:"tables"`
	Label       Label    `json:"label"`
	Released    bool     `json:"released,omitempty"`
	What        string   `json:"what,omitempty"`
	Rows        int64    `json:"rows"`
	Bytes       int64    `json:"bytes"`
	Allowed     bool     `json:"allowed"`
	Reason      string   `json:"reason,omitempty"`
}
