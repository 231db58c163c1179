// Package clocktest has a machine's clocks for tests to step and reboot.
package clocktest

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/clock"
)

// Board keeps pace with package time, so that it also runs in a synctest bubble.
type Board struct {
	mu     sync.Mutex
	boot   [16]byte
	booted time.Time
	wrong  time.Duration
}

var boots atomic.Uint64

// New returns one that has just booted, with the right time of day.
func New() *Board {
	b := &Board{}
	b.Reboot()
	return b
}

// Read is a [clock.Clock].
func (b *Board) Read() clock.Reading {
	b.mu.Lock()
	defer b.mu.Unlock()
	return clock.Reading{Wall: time.Now().Add(b.wrong).Round(0), Boot: b.boot, Uptime: time.Since(b.booted)}
}

// Step moves the time of day alone.
func (b *Board) Step(by time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wrong += by
}

// Pass moves both clocks on, as if the board had run for so long.
func (b *Board) Pass(d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wrong += d
	b.booted = b.booted.Add(-d)
}

// Reboot starts the uptime again.
func (b *Board) Reboot() {
	b.mu.Lock()
	defer b.mu.Unlock()
	binary.BigEndian.PutUint64(b.boot[:], boots.Add(1))
	b.booted = time.Now()
}
