package agent

import (
	"errors"
	"slices"
	"sync"
)

// lifecycle closes a node's parts in the reverse of the order in which they
// started, and keeps that apart from the changes that need them all.
type lifecycle struct {
	// mu is held for the whole of a reload, a relabelling, an invitation or the close.
	mu      sync.Mutex
	closed  bool
	closers []func() error
}

// onClose may be called only while the node starts.
func (l *lifecycle) onClose(closer func() error) { l.closers = append(l.closers, closer) }

// onStop is onClose for a part that cannot fail to stop.
func (l *lifecycle) onStop(stop func()) {
	l.onClose(func() error {
		stop()
		return nil
	})
}

// exclusively makes a change while no other is made, unless the node is closed.
func (l *lifecycle) exclusively(change func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	return change()
}

func (l *lifecycle) close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, closer := range slices.Backward(l.closers) {
		err = errors.Join(err, closer())
	}
	l.closed, l.closers = true, nil
	return err
}
