package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Clock is the time and the time zone of a query, the same at every site.
type Clock struct {
	// Micros counts from the Unix epoch.
	Micros int64
	Zone   string
}

// Now returns the clock for a query that starts here.
func (e *Engine) Now() Clock { return Clock{Micros: time.Now().UnixMicro(), Zone: e.Zone} }

// clockFunctions read the clock, each as the given type.
var clockFunctions = []struct{ name, typ string }{
	{"now", "TIMESTAMPTZ"}, {"get_current_timestamp", "TIMESTAMPTZ"}, {"transaction_timestamp", "TIMESTAMPTZ"},
	{"current_localtimestamp", "TIMESTAMP"}, {"current_date", "DATE"}, {"today", "DATE"},
	{"get_current_time", "TIMETZ"}, {"current_localtime", "TIME"},
}

// clockMacros hides the built-in functions behind macros that read now. DuckDB
// finds these first, also for the keywords and from inside its own macros.
func clockMacros(now string) string {
	var b strings.Builder
	for _, f := range clockFunctions {
		value := now
		if f.typ == "TIME" {
			value = fmt.Sprintf("CAST(%s AS TIMESTAMP)", now)
		}
		fmt.Fprintf(&b, "CREATE MACRO %s() AS CAST(%s AS %s);", sqltree.Ident(f.name), value, f.typ)
	}
	return b.String()
}

// set gives the session a query's zone, and its time if the fragment reads that.
func (s *session) set(ctx context.Context, clock Clock, readsTime bool) error {
	if s.zone != clock.Zone {
		if _, err := s.ExecContext(ctx, "SET SESSION TimeZone = "+sqltree.Literal(clock.Zone)); err != nil {
			return err
		}
		s.zone = clock.Zone
	}
	if !readsTime {
		return nil
	}
	_, err := s.ExecContext(ctx, fmt.Sprintf("SET VARIABLE now = make_timestamptz(CAST(%d AS BIGINT))", clock.Micros))
	return err
}

// readsTime reports whether a query may read the clock. A keyword such as
// current_date parses as a column's name.
func (b *Binder) readsTime(query *sqltree.Node) bool {
	return query.Contains(func(n *sqltree.Node) bool {
		name := sqltree.Fold(strings.Join(n.Names(), "."))
		return b.Kind(n.Function())&sqltree.Clock != 0 || strings.HasPrefix(name, "current_") || strings.HasPrefix(name, "localtime")
	})
}
