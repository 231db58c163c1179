// Package api is how programs reach a running node: one [Service], which a program that
// embeds the node calls directly.
//
// A [Server] offers it as HTTP and JSON on a control socket in the node's folder, and a
// [Client] calls it there; the files named socket* have that protocol. Whoever can open
// the socket acts as the node, so only its owner can, and for the system service, the members of its group.
//
// The listeners in the packages below reach the same service through an [Authenticator],
// which gives the bearer of a token a [Session] at that token's level.
package api

import (
	"context"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/privacy"
)

// Service is what a node does on request. Its methods run concurrently, and
// return soon after ctx ends, which it does when the client leaves.
type Service interface {
	Status(ctx context.Context) (Status, error)
	// Peers lists all nodes by name, this one too.
	Peers(ctx context.Context) ([]Peer, error)
	Invite(ctx context.Context, req InviteRequest) (Invitation, error)
	// Query gives out a whole answer. If it fails after the first row, the rows are not all.
	Query(ctx context.Context, req QueryRequest, out Rows) error
	Explain(ctx context.Context, req ExplainRequest) (Plan, error)
	// Tables lists the cluster's tables by name.
	Tables(ctx context.Context) ([]Table, error)
	// Audit lists what this node sent or refused, oldest first.
	Audit(ctx context.Context) (Audit, error)
	Jobs
	Watches
	Members
	Tokens
}

// Status describes a node that is ready.
type Status struct {
	Name    string        `json:"name"`
	Level   privacy.Level `json:"level"`
	Tags    []string      `json:"tags"`
	Version string        `json:"version"`
	// Listen has the port in use, even if the config left it open.
	Listen string `json:"listen"`
	// HTTPListen and PGListen are empty for a listener that is off. TLS says that they need it.
	HTTPListen string `json:"http_listen,omitempty"`
	PGListen   string `json:"pg_listen,omitempty"`
	TLS        bool   `json:"tls,omitempty"`
	// TLSExpires is the end of the certificate that they show.
	TLSExpires time.Time `json:"tls_expires,omitzero"`
	// Alive and Down count nodes, this one too.
	Alive int `json:"alive"`
	Down  int `json:"down"`
	// ConfigDigest is that of the edged.toml in force.
	ConfigDigest string `json:"config_digest,omitempty"`
	// ConfigProblem says why the last reload was refused, if it was.
	ConfigProblem string `json:"config_problem,omitempty"`
	// TableProblems says which of this node's tables are unavailable, and why.
	TableProblems []string `json:"table_problems,omitempty"`
	// StreamProblems tells of its streams' bad and early events, and of their brokers and disk.
	StreamProblems []string `json:"stream_problems,omitempty"`
	// Warnings tell of peers, shards, tokens, the disk, and terms in allow lists that match no member.
	Warnings []string `json:"warnings,omitempty"`
	// Queries counts those in which this node is taking part.
	Queries int `json:"queries"`
	// Jobs counts those for which this node holds slots or files.
	Jobs int `json:"jobs"`
	// NeedsRestart names the keys of the config whose change has yet to take effect.
	NeedsRestart []string `json:"needs_restart,omitempty"`
}

// InviteRequest says whom a token admits, and for how long it can be redeemed.
type InviteRequest struct {
	Name  string        `json:"name"`
	Level privacy.Level `json:"level"`
	Tags  []string      `json:"tags"`
	TTL   time.Duration `json:"ttl_ns"`
	User  bool          `json:"user"`
	// Replace takes the name from the member that has it.
	Replace bool `json:"replace"`
}

// Invitation holds a single-use token.
type Invitation struct {
	Token    string   `json:"token"`
	Warnings []string `json:"warnings,omitempty"`
}

// Reloader is a [Service] that has a config to read again.
type Reloader interface {
	// Reload returns once the file is in force and its tables are loaded, or says
	// why the old config stays.
	Reload(ctx context.Context) (Status, error)
}

// Forgetter is a [Service] that can give a shard up for the whole cluster.
type Forgetter interface {
	Forget(ctx context.Context, req ForgetRequest) (struct{}, error)
}

// ForgetRequest names a shard that will not return.
type ForgetRequest struct {
	Table string `json:"table"`
	Node  string `json:"node"`
}

// Streams is the part of a node's [Service] that takes events.
type Streams interface {
	// Stream returns one of this node's own, or says why there is none.
	Stream(name string) (*ingest.Stream, error)
}

// Clearance tells of a node's rights in its cluster.
type Clearance interface {
	// Ousted says why the node is no longer a member, or is nil.
	Ousted() error
	// Clearance returns a context that ends when the node next loses any of its rights.
	Clearance() context.Context
}
