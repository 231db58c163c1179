package site

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/shards"
)

var allTimes = shards.Times{Since: math.MinInt64, Until: math.MaxInt64}

// timesOf works out a scan's Times, by a run's clock.
func (sr *shardReader) timesOf(ctx context.Context, query string, clock engine.Clock) (shards.Times, error) {
	if query == "" {
		return allTimes, nil
	}
	piece, err := sr.engine.Make(ctx, engine.Fragment{SQL: query, Clock: clock, Encoding: engine.Text})
	if err != nil {
		return shards.Times{}, err
	}
	defer piece.Data.Close()
	var ends []int64
	if piece.Rows == 1 {
		err = piece.ReadText(func(row []*string) error {
			for _, text := range row {
				if text == nil {
					return malformedOrder(sr.node)
				}
				end, err := strconv.ParseInt(*text, 10, 64)
				if err != nil {
					return malformedOrder(sr.node)
				}
				ends = append(ends, end)
			}
			return nil
		})
	}
	if err == nil && len(ends) != 2 {
		err = malformedOrder(sr.node)
	}
	if err != nil {
		return shards.Times{}, err
	}
	return shards.Times{Since: ends[0], Until: ends[1]}, nil
}

// hull returns the least range that holds some others.
func hull(ranges map[string]shards.Times) shards.Times {
	all := shards.Times{Since: math.MaxInt64, Until: math.MinInt64}
	for _, r := range ranges {
		all = shards.Times{Since: min(all.Since, r.Since), Until: max(all.Until, r.Until)}
	}
	return all
}

// retentionNotices tells a scan that reaches back past a stream's retained events where they begin.
// That time is data of the time column, so it is given only if the scan has that column's label.
func retentionNotices(scan *engine.Scan, times shards.Times, mayKnowTimes bool) []string {
	if scan.Begins == nil || times.Since >= *scan.Begins || times.Since >= times.Until {
		return nil
	}
	if !mayKnowTimes {
		return []string{fmt.Sprintf("retention has dropped the oldest events of stream %s, and the query reaches back to them", scan.Table)}
	}
	begins := time.UnixMicro(*scan.Begins).Add(time.Second - time.Microsecond).UTC()
	return []string{fmt.Sprintf("the events of stream %s begin at %s, as retention has dropped older ones, and the query reaches back further",
		scan.Table, begins.Format("2006-01-02 15:04:05 UTC"))}
}
