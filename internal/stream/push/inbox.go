package push

import (
	"slices"
	"time"
)

// item is an update that waits to be taken.
type item struct {
	Update
	// shards has the one of each progress.
	shards []*shard
	// leg brought it. If it is charged, size is what it takes, and the leg is owed an ack.
	leg       *leg
	isCharged bool
	size      int
	describe  func() string
}

// backlog is a shard's part of an inbox.
type backlog struct {
	// items counts those that cover it, of which last is the newest, and held the bytes of those that are charged.
	items, held int
	last        *item
}

// inbox is a subscription's updates, in order. Credit bounds those that are charged, and the others are folded together.
type inbox struct {
	items []*item
	// isNew says that the reader has yet to be notified.
	isNew bool
}

func (in *inbox) put(it *item) {
	in.isNew = true
	if it.isBrief() {
		if last := it.shards[0].last; last != nil && last.isBrief() {
			last.absorb(it)
			return
		}
	}
	in.items = append(in.items, it)
	for _, sh := range it.shards {
		sh.items, sh.held, sh.last = sh.items+1, sh.held+it.size, it
	}
}

// isBrief reports whether it has only counts and one shard's progress.
func (it *item) isBrief() bool { return !it.isCharged && len(it.shards) == 1 }

// absorb takes in the brief item that follows it.
func (it *item) absorb(next *item) {
	it.Progress, it.isCutOff = next.Progress, next.isCutOff
	it.Events, it.Late, it.Lost, it.Failed = it.Events+next.Events, it.Late+next.Late, it.Lost+next.Lost, it.Failed+next.Failed
	if next.Failure != "" || next.describe != nil {
		it.Failure, it.describe = next.Failure, next.describe
	}
	if next.NewLog != nil {
		it.NewLog = next.NewLog
	}
	it.Revisable, it.Provenance = it.Revisable || next.Revisable, it.Provenance.Join(next.Provenance)
}

// take returns the oldest item, with its progress as things stand now, or nil.
func (in *inbox) take() *item {
	if len(in.items) == 0 {
		return nil
	}
	it := in.items[0]
	in.items[0], in.items = nil, in.items[1:]
	for i, sh := range it.shards {
		sh.items, sh.held = sh.items-1, sh.held-it.size
		p := &it.Progress[i]
		age(p)
		if sh.items == 0 {
			sh.last = nil
			continue
		}
		// The stream's silence has been broken, or is in doubt.
		p.Quiet = 0
		if sh.Next > p.Next && !p.More {
			p.More, p.Behind = true, max(time.Since(in.next(sh).Reported), 1)
		}
	}
	return it
}

// next returns the oldest progress that it holds of a shard.
func (in *inbox) next(sh *shard) *Progress {
	for _, it := range in.items {
		if i := slices.Index(it.shards, sh); i >= 0 {
			return &it.Progress[i]
		}
	}
	return &sh.Progress
}

// age makes a progress's Behind true as of now.
func age(p *Progress) {
	if p.Behind > 0 {
		p.Behind += time.Since(p.Reported)
	}
}
