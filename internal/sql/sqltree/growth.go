package sqltree

import (
	"cmp"
	"fmt"
)

// DuckDB copies some parts of a query as it parses and binds them, so that a short
// text can double in size at each level. That happens outside memory_limit.
const (
	// maxTerms is about what the longest text that copies nothing can have.
	maxTerms        = 25_000
	maxSelected     = 4096
	maxGroupingSets = 1024
	// A fragment must stay within DuckDB's depth of 1,000, in which a bracket and a branch each count.
	maxNesting = 400
	maxTables  = 400
	maxJoined  = 128

	// shortList is the most operands of an IN that DuckDB turns into comparisons.
	shortList = 6
)

// macroCopies has how often DuckDB's macros repeat an argument, for those that do.
var macroCopies = map[string]int{
	"array_pop_back": 2, "array_to_string": 2, "array_to_string_comma_default": 2, "fmod": 2, "format_pg_type": 15, "format_type": 20,
	"json_group_array": 2, "json_group_object": 2, "json_group_structure": 2, "map_contains_entry": 2, "map_to_pg_oid": 19,
	"nullif": 2, "pg_get_constraintdef": 2, "split_part": 2, "wavg": 2, "weighted_avg": 2,
}

// TooDeep is the message for expressions that are nested too deeply, with or without brackets.
var TooDeep = fmt.Sprintf("the query's expressions nest to a depth of more than %d\nCompute parts of them in a subquery or a CTE.", maxNesting)

const tooManyTerms = "the query has more than %d terms, once DuckDB has copied the aliases and arguments that it uses twice\nCompute the repeated parts in a subquery or a CTE."

// CheckCases returns a *Problem if the text grows too large as it is parsed. The
// parser gives each WHEN of a CASE its own copy of what is compared.
func CheckCases(text string) error {
	type open struct{ start, operand int }
	var cases []open
	size := 0
	for at, token := range Tokens(text) {
		switch last := len(cases) - 1; {
		case Same(token, "case"):
			cases = append(cases, open{size + 1, -1})
		case last < 0:
		case Same(token, "end"):
			cases = cases[:last]
		case Same(token, "when") && cases[last].operand < 0:
			cases[last].operand = size - cases[last].start
		case Same(token, "when"):
			size += cases[last].operand
		}
		// A term takes two tokens or so.
		size++
		if size > 2*maxTerms {
			return &Problem{at, fmt.Sprintf(tooManyTerms, maxTerms)}
		}
	}
	return nil
}

// CheckGrowth returns a *Problem if the query grows too large as it is bound.
func CheckGrowth(query *Node) error {
	g := growth{ctes: map[string]int{}, widths: map[*Node]int{}, counted: map[*Node]int{}}
	g.terms(query, nil)
	if g.problem != nil {
		return g.problem
	}
	return nil
}

// growth measures a query as DuckDB would expand it.
type growth struct {
	// ctes has the width of each CTE so far, and widths that of each node that has been asked for.
	ctes   map[string]int
	widths map[*Node]int
	// counted has the terms of each node that has more than one.
	counted map[*Node]int

	nesting, joined, tables int
	problem                 *Problem
}

// aliases has the terms behind the names that a SELECT has given so far.
type aliases struct {
	terms map[string]int
	outer *aliases
}

func (a *aliases) of(name string) int {
	for ; a != nil; a = a.outer {
		if terms, ok := a.terms[name]; ok {
			return terms
		}
	}
	return 1
}

// terms counts the expressions in n, with their copies.
func (g *growth) terms(n *Node, scope *aliases) (count int) {
	switch {
	case n == nil || n.kind < kindList || g.problem != nil:
		return 0
	case n.IsColumn() && len(n.Names()) == 1:
		count = scope.of(Fold(n.Names()[0]))
	case n.IsQuery():
		count = g.query(n, scope)
	default:
		defer g.enter(n)()
		for i, child := range n.vals {
			copies := max(macroCopies[n.Function()], 1)
			if n.Class() == "BETWEEN" && n.keys[i] == "input" {
				copies = 2
			}
			count = min(count+copies*g.terms(child, scope), maxTerms+1)
		}
		if n.Class() != "" {
			count++
		}
		if n.Type() == "COMPARE_IN" || n.Type() == "COMPARE_NOT_IN" {
			count += g.inCopies(n.Items("children"))
		}
	}
	if count > maxTerms && g.problem == nil && n.kind == kindObject {
		g.problem = n.Errorf(tooManyTerms, maxTerms)
	}
	if count > 1 {
		g.counted[n] = count
	}
	return count
}

// enter counts the nesting of expressions, that of joins, and the tables, until leave is called.
func (g *growth) enter(n *Node) (leave func()) {
	nesting, joined := g.nesting, g.joined
	switch {
	case n.Class() != "":
		g.nesting++
		if g.nesting > maxNesting {
			g.problem = n.Errorf("%s", TooDeep)
		}
	case n.Type() == "JOIN":
		g.joined++
		if g.joined >= maxJoined {
			g.problem = n.Errorf("the query joins more than %d tables in a row\nUnite tables that are alike as shards of one.", maxJoined)
		}
	case n.IsTable():
		g.tables++
		if g.tables > maxTables {
			g.problem = n.Errorf("the query names tables more than %d times\nUnite tables that are alike as shards of one.", maxTables)
		}
	}
	return func() { g.nesting, g.joined = nesting, joined }
}

// inCopies counts the further copies of what an IN compares, which DuckDB makes
// for each item of a list that is short or reads columns.
func (g *growth) inCopies(operands []*Node) int {
	if len(operands) < 2 || len(operands) > shortList && !List(operands[1:]...).Contains((*Node).IsColumn) {
		return 0
	}
	return (len(operands) - 2) * max(g.counted[operands[0]], 1)
}

func (g *growth) query(n *Node, outer *aliases) (count int) {
	for _, cte := range n.CTEs() {
		body := cte.Get("value", "query_node")
		count += g.terms(body, outer)
		g.ctes[Fold(cte.Text("key"))] = g.width(body)
	}
	count += g.terms(n.Get("from_table"), outer)
	scope := &aliases{map[string]int{}, outer}
	for _, item := range n.Items("select_list") {
		terms := g.terms(item, scope)
		count += terms
		if item.Alias() != "" {
			scope.terms[Fold(item.Alias())] = terms
		}
	}
	for i, key := range n.keys {
		if key != "cte_map" && key != "from_table" && key != "select_list" {
			count += g.terms(n.vals[i], scope)
		}
	}
	switch {
	case g.problem != nil:
	case g.width(n) > maxSelected:
		g.problem = n.Errorf("a SELECT has more than %d columns\nSelect fewer, or gather them in lists.", maxSelected)
	case len(n.Items("group_sets")) > maxGroupingSets:
		g.problem = n.Errorf("a GROUP BY has more than %d grouping sets\nGive its CUBE fewer terms.", maxGroupingSets)
	}
	return count
}

// width counts the columns of a query or an item of FROM, where a table has one.
func (g *growth) width(n *Node) (columns int) {
	if known, ok := g.widths[n]; ok {
		return known
	}
	switch n.Type() {
	case "SELECT_NODE":
		for _, item := range n.Items("select_list") {
			if item.Class() == "STAR" {
				columns += g.starred(n.Get("from_table"), item.Text("relation_name"))
			} else {
				columns++
			}
		}
	case "SET_OPERATION_NODE":
		for _, branch := range n.Items("children") {
			columns = max(columns, g.width(branch))
		}
	case "SUBQUERY":
		columns = g.width(n.Get("subquery", "node"))
	case "JOIN":
		columns = g.width(n.Get("left")) + g.width(n.Get("right"))
	case "BASE_TABLE":
		columns = g.ctes[Fold(n.Text("table_name"))]
	}
	g.widths[n] = min(max(columns, 1), maxSelected+1)
	return g.widths[n]
}

// starred counts the columns that * or relation.* takes from an item of FROM.
func (g *growth) starred(from *Node, relation string) int {
	switch {
	case relation == "" || Same(relation, cmp.Or(from.Alias(), from.Text("table_name"))):
		return g.width(from)
	case from.Type() == "JOIN":
		return max(g.starred(from.Get("left"), relation), g.starred(from.Get("right"), relation))
	}
	return 1
}
