package circuit

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// base is what every kind of stage has.
type base struct {
	plan     *plan.Stage
	env      *Env
	progress *Progress
	clock    *Clock
	// grids has each source's. They agree on the instants.
	grids []plan.Grid
	zone  *time.Location
	// isFirst says that its events are a stream's.
	isFirst bool
	// followsWindows says that its events are the results of other windows.
	followsWindows bool
	// mayBePlain says that nothing reads its rows' serials or their order as events.
	mayBePlain bool
	// prefix starts the names of its state.
	prefix    string
	operators operator.Env
	graph     *operator.Graph
}

func (c *Circuit) newBase(index int) (*base, error) {
	stage, env := &c.query.Stages[index], &c.env
	grids, zone, err := gridsOf(stage, env.FindZone)
	if err != nil {
		return nil, err
	}
	b := &base{plan: stage, env: env, progress: c.progress, clock: &c.progress.Stages[index], grids: grids, zone: zone, prefix: strconv.Itoa(index) + "/"}
	b.isFirst, b.followsWindows = index == 0, index > firstTimed(c.query)
	b.mayBePlain = index == len(c.query.Stages)-1 && !env.Serials
	b.operators = operator.Env{
		Eval: env.Eval, Space: env.Space, Prefix: b.prefix, Fail: env.Fail, Ask: env.Ask,
		Scratch: func() *state.Space { return env.Scratch(false) },
		Table:   func(i int) (*operator.Held, error) { return env.Table(stage.Tables[i]) },
	}
	b.graph = operator.NewGraph(stage, b.operators)
	return b, nil
}

func gridsOf(stage *plan.Stage, findZone func(string) (*time.Location, error)) (grids []plan.Grid, zone *time.Location, err error) {
	zone, err = findZone(stage.Sources[0].Feed.Window.Zone)
	if err != nil {
		return nil, nil, err
	}
	for _, source := range stage.Sources {
		grids = append(grids, source.Feed.Window.Grid(zone))
	}
	return grids, zone, nil
}

func (b *base) feed(source int) *plan.Feed { return &b.plan.Sources[source].Feed }

// name returns that of a part of a source's state.
func (b *base) name(source int, part string) string {
	return b.prefix + "source " + strconv.Itoa(source) + " " + part
}

// kept returns those of a feed's rows that are of no rejected event.
func kept(feed *plan.Feed, rows vector.Changes) vector.Changes {
	if !feed.KeepRejected {
		return rows
	}
	flags := rows.Columns[plan.KeptColumn].Ints
	return rows.Where(func(i int) bool { return flags[i] != 0 })
}

// lagsOf returns how late each of a feed's sorted rows was, at its source or for a stage that has done some instants. It is nil if none was.
func lagsOf(feed *plan.Feed, rows vector.Changes, done int64) []int64 {
	stored := feed.LagsOf(rows.Batch)
	if rows.Rows == 0 || rows.At[0] >= done && (stored == nil || slices.Max(stored) <= 0) {
		return nil
	}
	lags := make([]int64, rows.Rows)
	copy(lags, stored)
	for i, at := range rows.At {
		lags[i] = min(max(lags[i], max(done, at)-at), plan.MaxSpan)
	}
	return lags
}

// payload returns the part of a feed's rows that the query sees.
func payload(feed *plan.Feed, rows vector.Changes) vector.Changes {
	rows = kept(feed, rows)
	rows.Columns = slices.Clip(rows.Columns[feed.Payload():])
	return rows
}

// windowKeys returns those of a feed's rows.
func windowKeys(feed *plan.Feed, rows vector.Changes) vector.Keys {
	return vector.Batch{Columns: rows.Columns[plan.ByColumn:feed.Extra()], Rows: rows.Rows}.Keys()
}

// emitted returns the graph's rows as they are emitted: in order, and with no column that only sorts them.
func (b *base) emitted(rows vector.Changes) vector.Changes {
	if len(b.plan.Order) > 0 {
		rows = operator.Sort(rows, b.plan.Order)
	}
	rows.Columns = rows.Columns[:b.plan.Width]
	return rows
}

// ErrTooLarge says that one step has emitted more than Env.MaxResult.
var ErrTooLarge = errors.New("the result is too large")

// spelled returns a row for each copy of each that enters.
func (b *base) spelled(rows vector.Changes) (vector.Changes, error) {
	var copies int64
	single := true
	for _, diff := range rows.Diff {
		copies += max(diff, 0)
		single = single && diff == 1
	}
	if rows.Rows > 0 && copies > int64(b.env.MaxResult/(rows.Size()/rows.Rows)) {
		return rows, ErrTooLarge
	}
	if single {
		return rows, nil
	}
	list := make([]int32, 0, copies)
	for i, diff := range rows.Diff {
		for range diff {
			list = append(list, int32(i))
		}
	}
	rows = rows.Take(list)
	rows.Diff = ones(rows.Rows)
	return rows, nil
}

func ones(count int) []int64 { return slices.Repeat([]int64{1}, count) }

// gather returns the rows of a timeline between two instants, sorted.
func gather(from *state.Timeline, types []vector.Type, start, end int64) vector.Changes {
	rows := vector.NewChanges(types)
	for block := range from.Range(nil, start, end) {
		rows.Extend(block)
	}
	return rows.Sorted()
}
