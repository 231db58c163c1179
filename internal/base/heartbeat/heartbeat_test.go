package heartbeat

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var policy = Policy{Interval: time.Second, Timeout: 5 * time.Second}

func TestASenderBeatsAtEachIntervalUntilItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats atomic.Int32
		stop := policy.Send(t.Context(), func() { beats.Add(1) })
		time.Sleep(3500 * time.Millisecond)
		stop()
		time.Sleep(time.Minute)
		if beats.Load() != 3 {
			t.Errorf("it beat %d times in 3.5 s", beats.Load())
		}
	})
}

func TestAWaitEndsAtAMessageABeatOrTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		wake, began := make(chan struct{}, 1), time.Now()
		wake <- struct{}{}
		if !policy.Wait(ctx, wake) || time.Since(began) != 0 {
			t.Errorf("a message waited %v", time.Since(began))
		}
		if !policy.Wait(ctx, wake) || time.Since(began) != policy.Interval {
			t.Errorf("a beat was due after %v", time.Since(began))
		}
		cancel()
		if policy.Wait(ctx, wake) {
			t.Error("it goes on after its context has ended")
		}
	})
}

func TestASlowLinkIsGivenFourRoundTripsMore(t *testing.T) {
	if got := policy.TimeoutOver(250 * time.Millisecond); got != 6*time.Second {
		t.Errorf("the timeout is %v", got)
	}
}

func TestAHangUpEndsTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		ctx, stop := UntilHangUp(t.Context(), near)
		defer stop()
		synctest.Wait()
		if ctx.Err() != nil {
			t.Error("the work ended while the peer was there")
		}
		far.Close()
		<-ctx.Done()
	})
}

func TestToStopClosesTheStream(t *testing.T) {
	near, far := net.Pipe()
	ctx, stop := UntilHangUp(t.Context(), near)
	stop()
	if _, err := far.Read(make([]byte, 1)); err == nil || ctx.Err() == nil {
		t.Errorf("the peer reads with error %v, and the context has %v", err, ctx.Err())
	}
}
