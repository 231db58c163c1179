package api

import (
	"fmt"
	"slices"
	"time"
)

// expiryCheck bounds the wait for a token's end, since the clock may be set, or the machine sleep, meanwhile.
const expiryCheck = 10 * time.Second

// expire brings the lifetimes up to date, and ends the tokens whose own have run out. They
// leave the disk too, so that no clock can bring them back. The caller holds the lock.
func (s *TokenStore) expire() {
	now := s.clock()
	wait, expiring := expiryCheck, false
	s.tokens = slices.DeleteFunc(s.tokens, func(t *liveToken) bool {
		if t.Lifetime == nil {
			return false
		}
		t.Lifetime = new(t.Lifetime.At(now))
		if t.Lifetime.Expired() {
			t.span.End(ErrToken)
			s.unsaved = true
			return true
		}
		wait = min(wait, t.Lifetime.Left)
		expiring = true
		return false
	})
	if s.unsaved && !s.closed {
		s.saveErr = s.save(s.tokens)
		s.unsaved = s.saveErr != nil
	}
	s.stopTimer()
	if !s.closed && (expiring || s.unsaved) {
		s.timer = time.AfterFunc(wait, func() {
			s.lockAndExpire()
			s.mu.Unlock()
		})
	}
}

func (s *TokenStore) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *TokenStore) lockAndExpire() {
	s.mu.Lock()
	s.expire()
}

func (t *liveToken) clockWentBack() bool { return t.Lifetime != nil && t.Lifetime.ClockWentBack() }

func (s *TokenStore) expiryWarnings() (warnings []string) {
	s.lockAndExpire()
	defer s.mu.Unlock()
	if s.saveErr != nil {
		warnings = append(warnings, "a token's expiry is not saved: "+s.saveErr.Error())
	}
	for _, t := range s.tokens {
		if t.clockWentBack() {
			warnings = append(warnings, fmt.Sprintf("token %s is refused, as this node's clock has gone back and it may have expired. Set the clock, or make a new token.", t.Name))
		}
	}
	return warnings
}

// Close saves what is left of each lifetime, which a reboot would otherwise give back if it also set the clock back.
func (s *TokenStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved = s.unsaved || slices.ContainsFunc(s.tokens, func(t *liveToken) bool { return t.Lifetime != nil })
	s.expire()
	s.closed = true
	s.stopTimer()
	return s.saveErr
}
