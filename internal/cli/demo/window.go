package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
)

const (
	fridgesConfig = "streams.fridges = { level = 0, schema = { fridge = \"VARCHAR\", celsius = \"DOUBLE\" } }\n"
	watchSQL      = `SELECT window_end, _node, count(*) AS readings, round(avg(celsius), 1) AS celsius
          FROM fridges [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY ALL`
	shownResults = 6
)

// runSensors has the fridges of the clinic and the lab report, until the returned function is called.
func (t *town) runSensors(ctx context.Context) (stop func()) {
	sensors := life.New()
	for i, node := range []string{"clinic", "lab"} {
		events, w := io.Pipe()
		ctx, cancel := life.Within(ctx, sensors)
		sensors.Go(func() {
			defer cancel()
			_, err := t.at(node).Publish(ctx, "fridges", events)
			events.CloseWithError(err)
		})
		sensors.Go(func() {
			defer w.Close()
			writeReadings(ctx, w, 4+2*float64(i))
		})
	}
	return func() { sensors.End(nil) }
}

// writeReadings writes a hundred a second around a mean, until ctx ends or w fails.
func writeReadings(ctx context.Context, w io.Writer, celsius float64) {
	tick := time.Tick(10 * time.Millisecond)
	for ctx.Err() == nil {
		if _, err := fmt.Fprintf(w, "{\"fridge\": \"f%d\", \"celsius\": %.2f}\n", rand.IntN(10), celsius+rand.NormFloat64()); err != nil {
			return
		}
		<-tick
	}
}

var errSeenEnough = errors.New("seen enough")

// firstRows prints so many results, and then ends the query.
type firstRows struct {
	*output.WatchPrinter
	most int64
}

func (f *firstRows) Flush() error {
	if err := f.WatchPrinter.Flush(); err != nil || f.Count() < f.most {
		return err
	}
	return errSeenEnough
}

func (t tour) showWindow(ctx context.Context) error {
	t.say("6. Fridges at the clinic and the lab report 100 times a second. The doctor\n   watches them live, and each site sends only a sum and a count.")
	t.say("doctor$ edged watch \"%s\"", watchSQL)
	out := &firstRows{output.NewWatchPrinter(t.out, t.out, render.Table), shownResults}
	if err := t.town.at("doctor").Watch(ctx, api.WatchRequest{SQL: watchSQL}, out); !errors.Is(err, errSeenEnough) {
		return err
	}
	return nil
}
