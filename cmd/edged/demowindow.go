package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

const (
	demoStream = "streams.fridges = { level = 0, schema = { fridge = \"VARCHAR\", celsius = \"DOUBLE\" } }\n"
	demoWatch  = `SELECT window_end, _node, count(*) AS readings, round(avg(celsius), 1) AS celsius
          FROM fridges [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY ALL`
	demoRows = 6
)

// runSensors has the fridges of the clinic and the lab report, until the returned function is called.
func (t *town) runSensors(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for i, node := range []string{"clinic", "lab"} {
		events, w := io.Pipe()
		running.Go(func() {
			_, err := t.at(node).Publish(ctx, "fridges", events)
			events.CloseWithError(err)
		})
		running.Go(func() {
			defer w.Close()
			for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
				if _, err := fmt.Fprintf(w, "{\"fridge\": \"f%d\", \"celsius\": %.2f}\n", rand.IntN(10), 4+2*float64(i)+rand.NormFloat64()); err != nil {
					return
				}
			}
		})
	}
	return func() { cancel(); running.Wait() }
}

var errSeenEnough = errors.New("seen enough")

// firstRows prints so many results, and then ends the query.
type firstRows struct {
	resultPrinter
	left int
}

func (f *firstRows) Row(row []*string) error {
	f.left--
	return f.resultPrinter.Row(row)
}

func (f *firstRows) Flush() error {
	if err := f.resultPrinter.Flush(); err != nil || f.left > 0 {
		return err
	}
	return errSeenEnough
}

func (d demo) showWindow(ctx context.Context) error {
	d.say("6. Fridges at the clinic and the lab report 100 times a second. The doctor\n   watches them live, and each site sends only a sum and a count.")
	d.say("doctor$ edged watch \"%s\"", demoWatch)
	out := &firstRows{resultPrinter{&rowPrinter{stdout: d.out, stderr: d.out, format: render.Table}}, demoRows}
	if err := d.at("doctor").Watch(ctx, api.WatchRequest{SQL: demoWatch}, out); !errors.Is(err, errSeenEnough) {
		return err
	}
	return nil
}
