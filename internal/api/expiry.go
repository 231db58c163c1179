package api

import (
	"fmt"
	"slices"
	"time"
)

// expiryCheck bounds the wait for a token's end, since the clock may be set, or the machine sleep, meanwhile.
const expiryCheck = 10 * time.Second

// expire brings the leases up to date, and ends the tokens whose own have run out. They
// leave the disk too, so that no clock can bring them back. The caller holds the lock.
func (k *TokenStore) expire() {
	now := k.clock()
	wait, leased := expiryCheck, false
	k.held = slices.DeleteFunc(k.held, func(h *heldToken) bool {
		if h.Lease == nil {
			return false
		}
		h.Lease = new(h.Lease.At(now))
		if h.Lease.Expired() {
			h.revoke(ErrToken)
			k.unsaved = true
			return true
		}
		wait, leased = min(wait, h.Lease.Left), true
		return false
	})
	if k.unsaved && !k.closed {
		k.saveErr = k.save(k.held)
		k.unsaved = k.saveErr != nil
	}
	k.stopTimer()
	if !k.closed && (leased || k.unsaved) {
		k.timer = time.AfterFunc(wait, func() {
			k.lockAndExpire()
			k.mu.Unlock()
		})
	}
}

func (k *TokenStore) stopTimer() {
	if k.timer != nil {
		k.timer.Stop()
		k.timer = nil
	}
}

func (k *TokenStore) lockAndExpire() {
	k.mu.Lock()
	k.expire()
}

func (h *heldToken) inDoubt() bool { return h.Lease != nil && h.Lease.InDoubt() }

func (k *TokenStore) expiryWarnings() (warnings []string) {
	k.lockAndExpire()
	defer k.mu.Unlock()
	if k.saveErr != nil {
		warnings = append(warnings, "a token's expiry is not saved: "+k.saveErr.Error())
	}
	for _, h := range k.held {
		if h.inDoubt() {
			warnings = append(warnings, fmt.Sprintf("token %s is refused, as this node's clock has gone back and it may have expired. Set the clock, or make a new token.", h.Name))
		}
	}
	return warnings
}

// Close saves what is left of each lease, which a reboot would otherwise give back if it also set the clock back.
func (k *TokenStore) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unsaved = k.unsaved || slices.ContainsFunc(k.held, func(h *heldToken) bool { return h.Lease != nil })
	k.expire()
	k.closed = true
	k.stopTimer()
	return k.saveErr
}
