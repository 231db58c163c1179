package engine

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// occupy takes a slot until the returned function is called.
func occupy(t *testing.T, b *budget) (leave func()) {
	ctx, leave := context.WithCancel(t.Context())
	go func() { _ = b.shared(ctx, func() error { <-ctx.Done(); return nil }) }()
	synctest.Wait()
	return leave
}

func TestSlotsFollowTheMemory(t *testing.T) {
	for memory, want := range map[uint64]int64{1 << 20: 4, 512 << 20 / 3: 5, 256 << 20: 8, 64 << 30: 32} {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(memory, nil)
			for range 40 {
				defer occupy(t, b)()
			}
			if got := b.running.Load(); got != want {
				t.Errorf("%d run in %d bytes, want %d", got, memory, want)
			}
		})
	}
}

func TestOnlyAStatementThatHadCompanyRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, runs := newBudget(0, nil), 0
		tooLarge := func() error { runs++; return ErrMemory }
		if err := b.fit(t.Context(), tooLarge); !errors.Is(err, ErrMemory) || runs != 1 {
			t.Errorf("by itself: %v after %d runs", err, runs)
		}
		// The company comes and goes while it runs.
		runs = 0
		err := b.fit(t.Context(), func() error {
			runs++
			if runs > 1 {
				return nil
			}
			occupy(t, b)()
			return ErrMemory
		})
		if err != nil || runs != 2 {
			t.Errorf("in company: %v after %d runs", err, runs)
		}
	})
}

func TestWaitingToBeAloneHoldsOthersBackOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(0, nil)
		leave := occupy(t, b)
		var all sync.WaitGroup
		company := int64(-1)
		all.Go(func() { _ = b.alone(t.Context(), func() error { company = b.running.Load(); return nil }) })
		for range 10 {
			synctest.Wait()
			start := time.Now()
			if err := b.shared(t.Context(), func() error { return nil }); err != nil || time.Since(start) == 0 || time.Since(start) > lastDrain {
				t.Errorf("a small statement waited %v, %v", time.Since(start), err)
			}
		}
		leave()
		all.Wait()
		if company != 0 {
			t.Errorf("it ran beside %d", company)
		}
	})
}

func TestACancelledStatementLeavesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(0, nil)
		defer occupy(t, b)()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := b.alone(ctx, func() error { return errors.New("it ran") }); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		defer occupy(t, b)()
		if got := b.running.Load(); got != 2 {
			t.Errorf("%d run", got)
		}
	})
}
