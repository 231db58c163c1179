// Package jobwire is what an initiator and its workers say to each other: the
// call for bids, and the stream that carries a job's leases out and their results back.
package jobwire

import (
	"errors"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
)

// JobProtocol carries one job between its initiator and one worker. The initiator
// sends an [Assignment] and then each [Dispatch], and the worker sends each [Report].
// To end the stream from either side ends all its leases.
const JobProtocol = "/edged/job/2"

// Heartbeat holds in both directions of a job's stream. Any message renews the leases.
var Heartbeat = heartbeat.Policy{Interval: time.Second, Timeout: 8 * time.Second}

const (
	// InlineSize is the largest input or output that travels with the messages. Larger ones are fetched.
	InlineSize = 64 << 10
	// MaxStages counts the gather step's too.
	MaxStages = job.MaxStages + 1
	// MaxJobs is the most on which a node works at once.
	MaxJobs = 64
	// MaxText is the most bytes kept of another node's words.
	MaxText = 4 << 10
)

// ErrMalformed is a message that breaks the protocol.
var ErrMalformed = errors.New("it sent a malformed message")

// Assignment opens a job's stream. All that follows has at least its parcel's provenance.
type Assignment struct {
	Ticket exchange.Ticket
	// Stages has nil for those that the worker is not chosen for. A module's Wasm is its hash.
	Stages []*job.Stage
}

// Dispatch is a batch of instructions. Its body is their inline inputs, in order.
type Dispatch struct {
	Instructions []Instruction
}

// Instruction grants a lease, or drops one with what it made.
type Instruction struct {
	Lease uint64
	Drop  bool     `msgpack:",omitempty"`
	Stage int      `msgpack:",omitempty"`
	Name  string   `msgpack:",omitempty"`
	Args  []string `msgpack:",omitempty"`
	// Last says that the output goes to the initiator, and may do so inline.
	Last bool `msgpack:",omitempty"`
	// The input is Size bytes of the body, or else the item to Fetch from the node From.
	Size  int64  `msgpack:",omitempty"`
	From  string `msgpack:",omitempty"`
	Fetch *Item  `msgpack:",omitempty"`
}

// Item is the output of a Lease if that is set, or else a Module by its hash, or else a Unit's input.
type Item struct {
	Lease  uint64 `msgpack:",omitempty"`
	Module string `msgpack:",omitempty"`
	Unit   int    `msgpack:",omitempty"`
}

// Report is a batch of results. Its body is their inline outputs, in order.
type Report struct {
	// Ready says that the worker's modules are compiled.
	Ready bool `msgpack:",omitempty"`
	// Jobs counts those that share its slots.
	Jobs    int      `msgpack:",omitempty"`
	Results []Result `msgpack:",omitempty"`
	// Quit says why it gives the job up.
	Quit string `msgpack:",omitempty"`
}

// Result is how a lease ran.
type Result struct {
	Lease uint64
	Ran   time.Duration `msgpack:",omitempty"`
	// Read is the bytes of the input, and Size of the output.
	Read   int64 `msgpack:",omitempty"`
	Size   int64 `msgpack:",omitempty"`
	Inline bool  `msgpack:",omitempty"`
	// Label is that of the output, or of the failure.
	Label privacy.Label
	// Lost says that the input did not arrive.
	Lost    bool            `msgpack:",omitempty"`
	Failure *runner.Failure `msgpack:",omitempty"`
}

// CommandProvenance returns that of what a command makes under a label.
//
// A command can read whatever its node holds, so what it makes has the command's label
// beside those of its input and its job. Each worker works that out for itself, and its
// door enforces it. The initiator is told only so that it plans no transfer that would be refused.
func CommandProvenance(command string, label privacy.Label) exchange.Provenance {
	if command == "" || label.Public() {
		return exchange.Provenance{}
	}
	return exchange.Provenance{Label: label, Tables: []string{"command " + command}}
}

// Clip returns another node's words, at a size that is safe to keep.
func Clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), MaxText)], "") }
