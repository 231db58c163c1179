package engine

import (
	"sync"
	"time"
)

// maxIdle is the most statements that stay open between calls.
const maxIdle = 2048

// pool holds the statements that are open and idle, within a bound on their memory.
//
// It evicts at random. Standing queries take their turns in a cycle, so to evict the one
// that was used longest ago would miss every time, as soon as they were one too many.
type pool struct {
	memory int64
	// expire is called now and then while any is idle, and calls age.
	expire func()

	mu    sync.Mutex
	byKey map[statementKey][]*statement
	count int
	size  int64
	// expiry is nil unless a call of expire is due.
	expiry *time.Timer
}

// take returns a statement for the caller's use alone, or nil.
func (p *pool) take(key statementKey) *statement {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.byKey[key]) == 0 {
		return nil
	}
	return p.pop(key)
}

// pop removes the one that was given last, so that those of a burst of calls grow stale.
func (p *pool) pop(key statementKey) *statement {
	idle := p.byKey[key]
	last := len(idle) - 1
	s := idle[last]
	idle[last], p.byKey[key] = nil, idle[:last]
	if last == 0 {
		delete(p.byKey, key)
	}
	p.count--
	p.size -= s.size()
	return s
}

func (p *pool) push(s *statement) {
	p.byKey[s.key] = append(p.byKey[s.key], s)
	p.count++
	p.size += s.size()
}

// give takes a statement back, and closes others to make room for it.
func (p *pool) give(s *statement) {
	var evicted []*statement
	p.mu.Lock()
	for p.count >= maxIdle || p.count > 0 && p.size+s.size() > p.memory {
		for key := range p.byKey {
			evicted = append(evicted, p.pop(key))
			break
		}
	}
	s.stale = false
	p.push(s)
	if p.expiry == nil {
		p.expiry = time.AfterFunc(statementLife, p.expire)
	}
	p.mu.Unlock()
	closeAll(evicted)
}

// age closes the statements that have been idle since it was last called, or all.
func (p *pool) age(all bool) {
	var evicted []*statement
	p.mu.Lock()
	old := p.byKey
	p.byKey, p.count, p.size = map[statementKey][]*statement{}, 0, 0
	for _, idle := range old {
		for _, s := range idle {
			if all || s.stale {
				evicted = append(evicted, s)
			} else {
				s.stale = true
				p.push(s)
			}
		}
	}
	switch {
	case p.count > 0:
		p.expiry.Reset(statementLife)
	case p.expiry != nil:
		p.expiry.Stop()
		p.expiry = nil
	}
	p.mu.Unlock()
	closeAll(evicted)
}

func closeAll(statements []*statement) {
	for _, s := range statements {
		s.Close()
		_ = s.conn.Close() // fails only if it is closed already
	}
}
