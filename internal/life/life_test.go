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
		if synctest.Wait(); ended || !errors.Is(context.Cause(ctx), stopping) {
			t.Errorf("ended: %v; the work was told %v", ended, context.Cause(ctx))
		}
		if _, _, err := span.Begin(t.Context()); !errors.Is(err, stopping) {
			t.Errorf("later work got %v", err)
		}
		done()
		if synctest.Wait(); !ended {
			t.Error("End still waits")
		}
	})
}
