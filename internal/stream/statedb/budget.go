package statedb

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// account is one space's share of the budget, whose lock guards it.
type account struct {
	notify func()
	bytes  int64
	used   time.Time
	// pressed says that its owner has been asked to save and evict it.
	pressed bool
}

// budget holds the spaces' memory to a limit, by asking their owners to give some up.
type budget struct {
	limit int64

	mu       sync.Mutex
	accounts map[*account]struct{}
	// kept is the bytes of the spaces that are not pressed, and promised of those that are.
	kept, promised int64
}

func (b *budget) join(a *account, notify func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.notify = notify
	b.accounts[a] = struct{}{}
}

func (b *budget) leave(a *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(a, 0, false)
	delete(b.accounts, a)
}

// relieve notes that a space has been evicted.
func (b *budget) relieve(a *account, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(a, bytes, false)
}

// charge notes the size of a space that has just been used, and reports whether it is pressed.
func (b *budget) charge(a *account, bytes int64) bool {
	b.mu.Lock()
	if _, open := b.accounts[a]; open {
		b.set(a, bytes, a.pressed)
	}
	if bytes > 0 {
		a.used = time.Now()
	}
	chosen := b.press()
	pressed := a.pressed
	b.mu.Unlock()
	for _, other := range chosen {
		if other != a && other.notify != nil {
			other.notify()
		}
	}
	return pressed
}

func (b *budget) set(a *account, bytes int64, pressed bool) {
	*b.sum(a) -= a.bytes
	a.bytes, a.pressed = bytes, pressed
	*b.sum(a) += a.bytes
}

func (b *budget) sum(a *account) *int64 {
	if a.pressed {
		return &b.promised
	}
	return &b.kept
}

// press chooses spaces to evict, if those that are kept have too much. It frees a quarter more than it must, so it is seldom needed.
func (b *budget) press() []*account {
	// An owner that is stuck may keep its promise late. The others then get less, but never nothing.
	allowed := max(b.limit/8, b.limit-max(0, b.promised-b.limit/2))
	if b.kept <= allowed {
		return nil
	}
	var chosen []*account
	for a := range b.accounts {
		if !a.pressed && a.bytes > 0 {
			chosen = append(chosen, a)
		}
	}
	// Each second that a space has been idle counts as much as its size does.
	now := time.Now()
	waste := func(a *account) float64 { return float64(a.bytes) * (1 + now.Sub(a.used).Seconds()) }
	slices.SortFunc(chosen, func(x, y *account) int { return cmp.Compare(waste(y), waste(x)) })
	for i, a := range chosen {
		if b.kept <= allowed-allowed/4 {
			return chosen[:i]
		}
		b.set(a, a.bytes, true)
	}
	return chosen
}
