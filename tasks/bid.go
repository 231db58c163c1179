package tasks

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
)

const (
	maxCall = 32 << 10
	// bidTimeout bounds the wait for a peer's answer.
	bidTimeout = 3 * time.Second
)

func (s *Service) declared(name string) (job.Command, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.commands, func(c job.Command) bool { return c.Name == name }); i >= 0 {
		return s.commands[i], true
	}
	return job.Command{}, false
}

// command returns a declared command if the initiator may use it as it wants to, or else why not.
func (s *Service) command(name string, args bool, initiator privacy.Member) (job.Command, string) {
	c, ok := s.declared(name)
	if !ok {
		return c, "has no command " + name
	}
	label := s.labelOf(c)
	if why := label.Shortfall(initiator); why != "" {
		if c.Level == nil && initiator.Level < label.Level {
			why += fmt.Sprintf(" (if it reveals nothing of the node's, its owner can give it level = %d)", initiator.Level)
		}
		return c, fmt.Sprintf("keeps its command %s from %s, which %s", name, initiator.Name, why)
	}
	if args && !c.TakesArgs() {
		return c, fmt.Sprintf(`takes no arguments for %s, as its run has no "{args}"`, name)
	}
	return c, ""
}

// lacks returns why this node cannot run a stage, or "".
func (s *Service) lacks(n need, initiator privacy.Member) string {
	if n.Command == "" {
		if most := s.slots.forModules(); n.Memory > most {
			return fmt.Sprintf("has %d MiB of memory for modules, below %d MiB", most>>20, n.Memory>>20)
		}
		return ""
	}
	c, why := s.command(n.Command, n.Args, initiator)
	if why == "" && runner.Installed(c, s.dir) != nil {
		return "cannot find the program of its command " + n.Command
	}
	return why
}

func (n need) requirements(label privacy.Label) selection.Requirements {
	r := n.Require
	return selection.Requirements{
		Label: label, Tags: r.Tags, Arch: r.Arch, Memory: uint64(max(r.Memory, 0)), MaxDelay: r.MaxDelay, MinSpeed: r.MinSpeed, MinShare: max(r.MinShare, 0),
	}
}

func (b bid) node(member privacy.Member) selection.Node {
	return selection.Node{Member: member, Arch: b.Arch, Memory: b.Memory, Slots: b.Slots, Speed: b.Speed, Load: b.Load, Temperature: b.Temperature}
}

// bid judges a call.
func (s *Service) bid(c call, initiator privacy.Member) bid {
	s.mu.Lock()
	b := bid{Call: c.ID, Arch: runtime.GOARCH, Memory: host.Memory(), Slots: s.offered}
	full := len(s.sessions) >= maxSessions
	s.mu.Unlock()
	for _, n := range c.Needs {
		if most := s.slots.forModules(); n.Memory > 0 && n.Memory <= most {
			b.Slots = int(min(int64(b.Slots), most/n.Memory))
		}
	}
	own, _ := s.cluster.Snapshot().Node(s.name())
	b.Speed, b.Load, b.Temperature = host.Speed()*min(host.Cores()/float64(max(b.Slots, 1)), 1), own.Load, own.Temperature
	for _, n := range c.Needs[:min(len(c.Needs), maxStages)] {
		self := b.node(s.mesh.Self())
		switch self.Lacks = s.lacks(n, initiator); {
		case c.Version != callVersion:
			self.Lacks = fmt.Sprintf("speaks version %d of the call for bids, and not %d", callVersion, c.Version)
		case full:
			self.Lacks = errFull.Error()
		}
		b.Declines = append(b.Declines, selection.Judge(n.requirements(c.Label), self))
		b.Labels = append(b.Labels, s.commandLabel(n.Command))
	}
	return b
}

// hearCall answers a call that came by gossip. If that fails, the initiator asks again directly.
func (s *Service) hearCall(from string, message []byte) {
	var c call
	initiator, known := s.mesh.Member(from)
	if !known || wire.Unmarshal(message, &c) != nil {
		return
	}
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithTimeout(ctx, bidTimeout)
	defer cancel()
	if stream, err := s.mesh.Open(ctx, from, bidProtocol); err == nil {
		_ = stream.SetDeadline(time.Now().Add(bidTimeout))
		_ = wire.Write(stream, s.bid(c, initiator))
		_ = stream.Close()
	}
}

func (s *Service) serveAsk(stream *mesh.Stream) {
	_ = stream.SetDeadline(time.Now().Add(bidTimeout)) // a dead stream fails the read itself
	var c call
	if wire.ReadMax(stream, &c, maxCall) == nil {
		_ = wire.Write(stream, s.bid(c, stream.Peer())) // the initiator reports a peer that does not answer
	}
}
