package stream

import (
	"testing"
	"time"
)

func TestBatchesOutgrowASlowLinkButNotSlowWork(t *testing.T) {
	b := batching{batch: firstBatch}
	// One after another, as when a link worsens and mends.
	for _, c := range []struct {
		fixed, each time.Duration
		least, most int
	}{
		{time.Millisecond, time.Millisecond, 64, 512},
		{2 * time.Second, time.Millisecond, 256, 8192},
		{time.Millisecond, time.Millisecond, 64, 512},
		{time.Millisecond, time.Second, 1, 4},
	} {
		const settle, measure = 200, 200
		total := 0
		for i := range settle + measure {
			if b.took(c.fixed + time.Duration(b.batch)*c.each); i >= settle {
				total += b.batch
			}
		}
		if mean := total / measure; mean < c.least || mean > c.most {
			t.Errorf("%+v: got batches of %d", c, mean)
		}
	}
}

func TestBatchesAreTriedAgainAfterAFailure(t *testing.T) {
	now := time.Now()
	if b := (batching{failed: now}); new(batching).oneByOne(now) || !b.oneByOne(now.Add(time.Second)) || b.oneByOne(now.Add(aloneFor)) {
		t.Error("instants go one by one with no failure, or for good, or never")
	}
}
