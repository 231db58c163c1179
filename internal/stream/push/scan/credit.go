package scan

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxWindow is the most bytes that a tap may be sent ahead of its reader, but for one batch's.
	MaxWindow = 2 << 20
	// An outlet's taps share poolSize. Each may take 1/poolShare of what is free, so that those whose
	// readers have stalled leave room for the rest (Choudhury and Hahne, 1998).
	poolSize  = 32 << 20
	poolShare = 8
	// Even when none is free, each may have an equal part of reserve, and at least minWindow.
	reserve   = 8 << 20
	minWindow = 1 << 10
	// reportSize is about what a report takes beside its rows.
	reportSize = 384
)

// Outlet takes the reports of one home's taps, and limits how far they run ahead of their readers.
// It is safe for concurrent use.
type Outlet struct {
	send func(Report)
	// patience is the longest that counts wait for rows to travel with.
	patience time.Duration
	window   atomic.Int64
	// used is the bytes that are sent and not taken, and pending those that feeders hold.
	used, pending atomic.Int64
	accounts      atomic.Int64
	// mu guards every account and charge.
	mu sync.Mutex
}

// NewOutlet returns one that calls send, which must not block, from any goroutine.
func NewOutlet(send func(Report), patience time.Duration) *Outlet {
	o := &Outlet{send: send, patience: patience}
	o.SetWindow(MaxWindow)
	return o
}

// SetWindow sets the most bytes that each tap may be sent ahead.
func (o *Outlet) SetWindow(bytes int64) { o.window.Store(min(bytes, MaxWindow)) }

// limit is how many bytes each account may hold now.
func (o *Outlet) limit() int64 {
	return min(o.window.Load(), max((poolSize-o.used.Load())/poolShare, reserve/max(o.accounts.Load(), 1), minWindow))
}

// Account is one reader's credit.
type Account struct {
	outlet *Outlet
	held   atomic.Int64
	// charges are those of the reports that it has not taken, oldest first.
	charges []*charge
	resume  func()
	closed  bool
}

// charge is the size of rows that some readers share.
type charge struct {
	size    int64
	readers int
}

// Open returns a new account.
func (o *Outlet) Open() *Account {
	o.accounts.Add(1)
	return &Account{outlet: o}
}

// Charge notes that the accounts are about to be sent one copy of so many bytes.
func (o *Outlet) Charge(size int, accounts ...*Account) {
	c := &charge{size: int64(size) + reportSize}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, a := range accounts {
		if !a.closed {
			a.charges = append(a.charges, c)
			a.held.Add(c.size)
			c.readers++
		}
	}
	if c.readers > 0 {
		o.used.Add(c.size)
	}
}

// IsSpent reports whether it may be sent no more for now.
func (a *Account) IsSpent() bool { return a.held.Load() >= a.outlet.limit() }

// Await calls resume once half of its credit is free, which may be at once.
func (a *Account) Await(resume func()) {
	a.outlet.mu.Lock()
	a.resume = resume
	a.outlet.mu.Unlock()
	a.Ack(0)
}

// Ack gives back the credit of the oldest reports, which its reader has taken.
func (a *Account) Ack(reports int) {
	a.outlet.mu.Lock()
	a.release(reports)
	var resume func()
	if !a.closed && a.held.Load() <= a.outlet.limit()/2 {
		resume, a.resume = a.resume, nil
	}
	a.outlet.mu.Unlock()
	if resume != nil {
		resume()
	}
}

func (a *Account) release(reports int) {
	taken := a.charges[:min(max(reports, 0), len(a.charges))]
	for _, c := range taken {
		a.held.Add(-c.size)
		c.readers--
		if c.readers == 0 {
			a.outlet.used.Add(-c.size)
		}
	}
	clear(taken)
	a.charges = a.charges[len(taken):]
}

// Close gives back all its credit.
func (a *Account) Close() {
	a.outlet.mu.Lock()
	defer a.outlet.mu.Unlock()
	if !a.closed {
		a.closed = true
		a.release(len(a.charges))
		a.outlet.accounts.Add(-1)
	}
}
