package tasks

import (
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
)

const (
	// On bidProtocol a peer that heard a call by gossip sends its bid. On
	// askProtocol an initiator sends the call to one peer, which answers with it.
	bidProtocol = "/edged/bid/1"
	askProtocol = "/edged/ask/1"
	// On jobProtocol an initiator sends a hire and then dispatches, and the worker
	// sends news. To end the stream from either side ends all its leases.
	jobProtocol = "/edged/job/1"
	// On fetchProtocol a node sends a fetch, and the holder answers with a parcel.
	fetchProtocol = "/edged/fetch/1"

	callVersion = 2

	// Each side of a job's stream speaks at least every beat, which renews the
	// leases. After silence they lapse.
	beat    = time.Second
	silence = 8 * time.Second

	// Inputs and outputs of up to inlineSize travel with the messages, in batches
	// of about batchSize. Larger ones are fetched.
	inlineSize = 64 << 10
	batchSize  = 256 << 10
	// batchItems keeps a batch within a frame, whatever its names and arguments.
	batchItems = 256

	maxStages = 17
	// maxText is the most bytes kept of another node's words.
	maxText = 4 << 10
)

// call asks for bids. It is public to members, so it names no file.
type call struct {
	Version int
	ID      string
	Label   privacy.Label
	Needs   []need
}

// need is what one stage asks of a worker.
type need struct {
	// Command is empty for a module, which may use Memory.
	Command string
	Args    bool
	Memory  int64
	Require job.Require
}

func needOf(s job.Stage) need {
	return need{Command: s.Command, Args: len(s.Args) > 0, Memory: s.Memory, Require: s.Require}
}

// bid answers a call.
type bid struct {
	Call string
	// Declines has for each stage why the node will not run it, or "".
	Declines []string
	// Labels has for each stage that of its command.
	Labels []privacy.Label

	Arch                     string
	Memory                   uint64
	Slots                    int
	Speed, Load, Temperature float64
}

// hire opens a job's stream. All that follows has at least its parcel's provenance.
type hire struct {
	Ticket exchange.Ticket
	// Stages has nil for those that the worker is not chosen for. A module's Wasm is its hash.
	Stages []*job.Stage
}

// dispatch is a batch of instructions. Its body is their inline inputs, in order.
type dispatch struct {
	Instructions []instruction
}

// instruction grants a lease, or drops one with what it made.
type instruction struct {
	Lease uint64
	Drop  bool     `msgpack:",omitempty"`
	Stage int      `msgpack:",omitempty"`
	Name  string   `msgpack:",omitempty"`
	Args  []string `msgpack:",omitempty"`
	// Last says that the output goes home, and may do so inline.
	Last bool `msgpack:",omitempty"`
	// The input is Size bytes of the body, unless From holds it.
	Size  int64  `msgpack:",omitempty"`
	From  string `msgpack:",omitempty"`
	Fetch *item  `msgpack:",omitempty"`
}

// news is a batch of results. Its body is their inline outputs, in order.
type news struct {
	// Ready says that the worker's modules are compiled.
	Ready bool `msgpack:",omitempty"`
	// Jobs counts those that share its slots.
	Jobs    int      `msgpack:",omitempty"`
	Results []result `msgpack:",omitempty"`
	// Quit says why it gives the job up.
	Quit string `msgpack:",omitempty"`
}

// result is how a lease ran.
type result struct {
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

// item is the output of a Lease if that is set, or else a Module by its hash, or else a Unit's input.
type item struct {
	Lease  uint64 `msgpack:",omitempty"`
	Module string `msgpack:",omitempty"`
	Unit   int    `msgpack:",omitempty"`
}

type fetch struct {
	// Job is the ID of its ticket, which only its workers know.
	Job  string
	Item item
}

// fetched heads an item's bytes, unless it says why there are none.
type fetched struct {
	Gone       bool   `msgpack:",omitempty"`
	Unreadable string `msgpack:",omitempty"`
}
