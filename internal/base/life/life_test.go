package life

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestEndCancelsItsWorkAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		span, stopping, ended := New(), errors.New("stopping"), false
		ctx, done, err := span.Begin(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		go func() { span.End(stopping); ended = true }()
		synctest.Wait()
		if ended || !errors.Is(context.Cause(ctx), stopping) {
			t.Errorf("ended: %v; the work was told %v", ended, context.Cause(ctx))
		}
		if _, _, err := span.Begin(t.Context()); !errors.Is(err, stopping) {
			t.Errorf("later work got %v", err)
		}
		done()
		synctest.Wait()
		if !ended {
			t.Error("End still waits")
		}
	})
}

func TestEndWaitsForAGoroutineAndStartsNoMore(t *testing.T) {
	span, finished := New(), false
	span.Go(func() {
		<-span.Done()
		finished = true
	})
	span.End(nil)
	if !finished {
		t.Error("End did not wait")
	}
	if span.Go(func() { t.Error("it ran after the end") }) {
		t.Error("Go says that it started")
	}
}

func TestStopCancelsTheWorkAndWaitsForIt(t *testing.T) {
	finished := false
	stop := Start(t.Context(), func(ctx context.Context) {
		<-ctx.Done()
		finished = true
	})
	stop()
	if !finished {
		t.Error("stop did not wait")
	}
}

func TestWorkedTellsOnceOfWorkThatHasEnded(t *testing.T) {
	span := New()
	done, err := span.Hold()
	if err != nil {
		t.Fatal(err)
	}
	during := span.Worked()
	done()
	after, again := span.Worked(), span.Worked()
	if during || !after || again {
		t.Errorf("during the work: %v; after it: %v; and then: %v", during, after, again)
	}
}
