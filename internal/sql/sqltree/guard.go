package sqltree

import (
	"fmt"
	"slices"
	"strings"
)

// Problem is a fault in a query, at a byte offset of its text, or at -1.
type Problem struct {
	Position int
	Message  string
}

func (p *Problem) Error() string { return p.Message }

// Errorf returns a Problem at the node.
func (n *Node) Errorf(format string, args ...any) *Problem {
	return &Problem{Position: n.Position(), Message: fmt.Sprintf(format, args...)}
}

// generators are the table functions that compute rows from their arguments
// alone. Every other one reads files or the engine's state, or runs more SQL.
var generators = []string{
	"generate_series", "icu_calendar_names", "json_each", "json_tree", "pg_timezone_names",
	"range", "repeat", "repeat_row", "unnest",
}

// introspectors are the scalar functions that read or change the engine's state.
var introspectors = []string{
	"current_connection_id", "current_query", "current_query_id", "current_setting", "current_transaction_id",
	"currval", "getenv", "getvariable", "index_key", "json_serialize_plan", "nextval", "setseed", "setval",
	"stats", "txid_current", "write_log",
}

// IsGenerator reports whether a query may call the table function.
func IsGenerator(name string) bool { return slices.Contains(generators, name) }

// IsIntrospector reports whether the scalar function is closed to queries.
func IsIntrospector(name string) bool { return slices.Contains(introspectors, name) }

// Guard rejects a query that writes, or that calls a function which reaches past
// its tables. It looks at the syntax, because DuckDB runs some functions while it
// binds, and those leave no trace in the plan.
func Guard(query *Node) error { return guard(query, false) }

// GuardTemplate is [Guard] for a query whose parameters have yet to be given values.
func GuardTemplate(query *Node) error { return guard(query, true) }

func guard(query *Node, parameters bool) error {
	for n := range query.All() {
		switch {
		case n.IsQuery() && !slices.Contains([]string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}, n.Type()):
			verb, _, _ := strings.Cut(n.Type(), "_")
			return n.Errorf("edged is read-only, so a query cannot hold %s\nChange the table's files instead.", verb)
		case n.Type() == "TABLE_FUNCTION" && !IsGenerator(n.Get("function").Function()):
			return n.Get("function").Errorf("%s() is closed to queries, which read only the cluster's tables\nTo read a file, declare it as a table in a node's edged.toml.", n.Get("function").Function())
		case IsIntrospector(n.Function()):
			return n.Errorf("%s() is closed to queries, which cannot read or change a node's settings", n.Function())
		case n.Type() == "SHOW_REF" && n.Get("query") == nil:
			return n.Errorf("SHOW reads a node's own state, which is closed to queries\n`edged tables` lists the tables.")
		case n.Class() == "PARAMETER" && !parameters:
			return n.Errorf("the query has a parameter, and no value for it")
		}
	}
	return nil
}
