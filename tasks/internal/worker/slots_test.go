package worker

import (
	"slices"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASlotGoesToTheJobThatHasHadLeast(t *testing.T) {
	s := &slots{limit: 1, memory: 10}
	greedy, modest := &account{}, &account{}
	release, err := s.acquire(t.Context(), greedy, 1, 0, func() {})
	must(t, err)
	order := make(chan uint64)
	for _, ask := range []struct {
		*account
		lease uint64
	}{{greedy, 3}, {greedy, 2}, {modest, 9}} {
		queued := make(chan struct{})
		go func() {
			release, _ := s.acquire(t.Context(), ask.account, ask.lease, 10, func() { close(queued) })
			order <- ask.lease
			release()
		}()
		<-queued
	}
	release()
	if got := []uint64{<-order, <-order, <-order}; !slices.Equal(got, []uint64{9, 2, 3}) {
		t.Errorf("the leases ran in the order %v", got)
	}
}

func TestModulesHaveWhatQueriesAndTheDaemonLeave(t *testing.T) {
	for _, c := range []struct{ machine, queries, want int64 }{
		{128, 42, 64}, {416, 138, 128}, {512, 170, 142}, {1024, 341, 483}, {1024, 800, 128}, {4096, 1365, 2048},
	} {
		if got := moduleMemory(c.machine<<20, c.queries<<20) >> 20; got != c.want {
			t.Errorf("%+v: got %d MiB", c, got)
		}
	}
}

func TestASecondModuleWaitsForMemory(t *testing.T) {
	s, c := &slots{limit: 4, memory: 142}, &account{}
	release, err := s.acquire(t.Context(), c, 1, 128, func() {})
	must(t, err)
	_, err = s.acquire(t.Context(), c, 2, 128, func() {
		if c.running != 1 {
			t.Error("two modules of 128 run in 142")
		}
		release()
	})
	must(t, err)
}
