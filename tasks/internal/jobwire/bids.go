package jobwire

import (
	"time"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
)

const (
	// BidProtocol carries the [Bid] of a peer that heard a [Call] by gossip.
	BidProtocol = "/edged/bid/1"
	// AskProtocol carries a [Call] to one peer, and its [Bid] back.
	AskProtocol = "/edged/ask/1"

	// CallVersion is that of the calls that this build makes and answers.
	CallVersion = 2
	// MaxCall is the most bytes of a call or a bid.
	MaxCall = 32 << 10
	// BidTimeout bounds the wait for a peer's answer.
	BidTimeout = 3 * time.Second
)

// Call asks for bids. Every member may see it, so it names no file.
type Call struct {
	Version int
	ID      string
	Label   privacy.Label
	Needs   []Need
}

// Need is what one stage asks of a worker.
type Need struct {
	// Command is empty for a module, which may use Memory.
	Command string
	Args    bool
	Memory  int64
	Require job.Require
}

// NeedOf returns as much of a stage as a call may tell.
func NeedOf(s job.Stage) Need {
	return Need{Command: s.Command, Args: len(s.Args) > 0, Memory: s.Memory, Require: s.Require}
}

// Requirements returns the need of a job with a label, in selection's terms.
func (n Need) Requirements(label privacy.Label) selection.Requirements {
	r := n.Require
	return selection.Requirements{
		Label: label, Tags: r.Tags, Arch: r.Arch, Memory: uint64(max(r.Memory, 0)),
		MaxDelay: r.MaxDelay, MinSpeed: r.MinSpeed, MinShare: max(r.MinShare, 0),
	}
}

// Bid answers a call.
type Bid struct {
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

// Node returns the member that made the bid, in selection's terms.
func (b Bid) Node(member privacy.Member) selection.Node {
	return selection.Node{Member: member, Arch: b.Arch, Memory: b.Memory, Slots: b.Slots, Speed: b.Speed, Load: b.Load, Temperature: b.Temperature}
}
