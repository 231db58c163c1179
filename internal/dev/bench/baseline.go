//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/dev/bench/report"
	"github.com/edged/edged/internal/dev/oracle"
)

// tuning is a way to set PostgreSQL's planner. Each query counts with its best.
type tuning struct {
	name                     string
	nestLoop, remoteEstimate bool
}

// Remote estimates come last: they cost round trips, and so pay only if they change the plan.
var tunings = []tuning{{"as is", true, false}, {"no nested loops", false, false}, {"remote estimates", true, true}}

// A warm-up has cold caches, so these margins over the best one so far are generous.
func warmUpTimeout(bestMS float64) time.Duration { return time.Duration(2*bestMS)*ms + time.Second }
func mayWin(warmUpMS, bestMS float64) bool       { return warmUpMS <= 1.5*bestMS+100 }

// measurePostgres starts a server on each host, measures, and stops them.
func (t trial) measurePostgres(ctx context.Context) (system report.System, err error) {
	t.say("%s: loading PostgreSQL", t.layout.name)
	servers := map[site]*postgres{}
	defer func() {
		for _, p := range servers {
			err = errors.Join(err, p.stop())
		}
	}()
	for _, s := range sites {
		p, err := t.startPostgres(ctx, s)
		if err != nil {
			return system, err
		}
		servers[s] = p
		for _, shard := range t.layout.shards[s] {
			if err := p.load(ctx, t.data, shard); err != nil {
				return system, fmt.Errorf("loading %s into PostgreSQL: %w", relation(shard), err)
			}
		}
	}
	var coordinators []*coordinator
	for _, s := range t.layout.coordinators() {
		c := &coordinator{postgres: servers[s], cold: true}
		c.foreign, err = c.federate(ctx, t.data, t.layout, servers)
		if err != nil {
			return system, err
		}
		c.client, err = connect(ctx, c.address, servers[clientSite].dial)
		if err != nil {
			return system, err
		}
		defer c.client.Conn().Close()
		coordinators = append(coordinators, c)
	}
	system = report.System{Name: report.Postgres, Version: t.postgres.version, Results: map[int]report.Result{}}
	for _, q := range t.queries {
		system.Results[q.Number], err = t.bestTuning(ctx, coordinators, q)
		if err != nil {
			return system, fmt.Errorf("query %d on PostgreSQL: %w", q.Number, err)
		}
		t.progress(report.Postgres, q, system.Results[q.Number])
	}
	return system, nil
}

// candidate is a tuning at a coordinator, with its warm-up.
type candidate struct {
	*coordinator
	tuning tuning
	warmUp report.Result
}

// bestTuning warms up every distinct plan, and times those that may win.
func (t trial) bestTuning(ctx context.Context, coordinators []*coordinator, q query) (best report.Result, err error) {
	var candidates []candidate
	fastest := report.Result{MS: millis(t.Timeout), TimedOut: true}
	for _, c := range coordinators {
		plans := map[string]bool{}
		for _, tuning := range tunings {
			if err := c.tune(ctx, tuning, min(t.Timeout, warmUpTimeout(fastest.MS))); err != nil {
				return best, err
			}
			rows, err := c.ask(ctx, "EXPLAIN (VERBOSE, COSTS OFF) "+q.SQL)
			if errors.Is(err, errTimedOut) || err == nil && plans[fmt.Sprint(rows)] {
				continue
			}
			plans[fmt.Sprint(rows)] = true
			warmUp, err := t.once(ctx, c.ask, q) // which meets any other error of the EXPLAIN again
			if err != nil || warmUp.Failure != "" {
				return warmUp, err
			}
			switch {
			case !warmUp.TimedOut:
				candidates = append(candidates, candidate{c, tuning, warmUp})
				if fastest.TimedOut || warmUp.MS < fastest.MS {
					fastest = warmUp
				}
			case fastest.TimedOut && (fastest.Links == nil || warmUp.Bytes() < fastest.Bytes()):
				fastest.Links = warmUp.Links
			}
		}
	}
	if fastest.TimedOut {
		return fastest, nil
	}
	for _, c := range candidates {
		if !mayWin(c.warmUp.MS, fastest.MS) {
			continue
		}
		if err := c.tune(ctx, c.tuning, t.Timeout); err != nil {
			return best, err
		}
		result, err := t.best(ctx, c.ask, q)
		if err != nil || result.Failure != "" {
			return result, err
		}
		result.Tuning = c.tuning.name
		if len(coordinators) > 1 {
			result.Tuning += fmt.Sprintf(", at %v", c.site)
		}
		if best.MS == 0 || result.MS < best.MS {
			best = result
		}
	}
	return best, nil
}

// coordinator is a server that sees every table, and the client's session with it.
type coordinator struct {
	*postgres
	foreign []string
	client  *pgconn.PgConn
	// cold says that the session may lack connections to the other servers. Stopping a statement can close them.
	cold bool
}

func (c *coordinator) tune(ctx context.Context, to tuning, timeout time.Duration) error {
	var warm string
	for _, table := range c.foreign {
		// Of the table, since changing a server's options would close the connections to it.
		if err := execute(ctx, c.admin, fmt.Sprintf("ALTER FOREIGN TABLE %s OPTIONS (SET use_remote_estimate '%t')", table, to.remoteEstimate)); err != nil {
			return err
		}
		if c.cold {
			warm += fmt.Sprintf("SELECT * FROM %s LIMIT 1; ", table)
		}
	}
	c.cold = false
	return execute(ctx, c.client, fmt.Sprintf("SET statement_timeout = 0; %sSET enable_nestloop = %t; SET statement_timeout = %d",
		warm, to.nestLoop, max(1, timeout.Milliseconds())))
}

// ask is an [asker]. It uses the simple protocol, which takes one round trip.
func (c *coordinator) ask(ctx context.Context, sql string) (rows [][]string, err error) {
	results, err := c.client.Exec(ctx, sql).ReadAll()
	const queryCanceled = "57014"
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == queryCanceled {
		c.cold = true
		return nil, errTimedOut
	}
	if err != nil {
		return nil, err
	}
	for _, values := range results[0].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
			if value == nil {
				row[i] = oracle.Null
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}
