package resolve

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A stream's TIMESTAMP columns hold UTC, but where a TIMESTAMP meets a TIMESTAMPTZ, DuckDB
// casts it as a local time. The rule is that no such cast takes a value made from those columns:
//
//	SELECT max(ts) > now() FROM air
//	SELECT timezone('UTC', max(ts)) > now() FROM air
//
// DuckDB's binder answers both questions. The query's plan shows which operands it casts. An
// operand is made from those columns if it would be a TIMESTAMPTZ were they of that type.

const (
	timestamp   = "TIMESTAMP"
	timestampTZ = "TIMESTAMP WITH TIME ZONE"
)

// InUTC makes a query take the TIMESTAMPs of streams as UTC wherever they meet a TIMESTAMPTZ. It takes
// a query from [Expose] that binds, and changes no column's name or type. The caller checks the doubt.
func InUTC(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect) (*sqltree.Node, Doubt, error) {
	if !mayWorkOnUTC(query, tables) {
		return query, Doubt{}, nil
	}
	pinned, err := pinNames(query, d, isMarkable)
	if err != nil {
		return nil, Doubt{}, err
	}
	p := newProbe(pinned, d)
	actual, err := p.bind(nil)
	if err != nil {
		return query, Doubt{mayCastToZone(query, tables, d)}, nil
	}
	if len(actual.cast) == 0 && !actual.castsElsewhere {
		return query, Doubt{}, nil
	}
	zoned, err := p.bind(func(n, rebuilt *sqltree.Node) *sqltree.Node { return p.withZone(n, rebuilt, actual, tables) })
	if err != nil {
		return query, Doubt{true}, nil
	}
	converted := map[*sqltree.Node]bool{}
	for n, tag := range p.tags {
		isCast := actual.cast[tag] || actual.types[p.tags[p.comparedWith[n]]] == timestampTZ
		if isCast && actual.types[tag] == timestamp && zoned.types[tag] == timestampTZ {
			converted[n] = true
		}
	}
	convert := func(n, rebuilt *sqltree.Node) *sqltree.Node {
		if !converted[n] {
			return rebuilt
		}
		return sqltree.Call("timezone", sqltree.Text("UTC"), rebuilt.As("")).As(p.nameOf(n))
	}
	var doubt Doubt
	if actual.castsElsewhere {
		after, err := p.bind(convert)
		doubt = Doubt{err != nil || after.castsElsewhere}
	}
	if len(converted) == 0 {
		return query, doubt, nil
	}
	return rebuild(p.query, convert), doubt, nil
}

// mayWorkOnUTC reports whether a query could do more with a stream's TIMESTAMP than to give it, or to group by it.
// Most do not, and are spared the binder.
func mayWorkOnUTC(query *sqltree.Node, tables catalog.Catalog) bool {
	var names []string
	isSimple := true
	for n := range query.All() {
		if columns := utcColumns(n, tables); len(columns) > 0 {
			names = append(append(names, columns...), n.Alias())
		}
		isSimple = isSimple && (n == query || !n.IsQuery()) && n.Type() != "PIVOT" && n.Text("ref_type") != "NATURAL" && len(n.Items("column_name_alias")) == 0
	}
	if len(names) == 0 || !isSimple {
		return len(names) > 0
	}
	rest := slices.DeleteFunc(slices.Concat(query.Items("select_list"), query.Items("group_expressions")), func(n *sqltree.Node) bool {
		return n.IsColumn() && n.Alias() == "" || sqltree.IsPlainStar(n)
	})
	return query.With("select_list", sqltree.List(rest...)).With("group_expressions", nil).Contains(func(n *sqltree.Node) bool {
		read := n.Texts("using_columns")
		if path := n.Names(); len(path) > 0 {
			read = path[len(path)-1:]
		}
		return n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" || slices.ContainsFunc(read, func(name string) bool { return sqltree.ContainsName(names, name) })
	})
}

// FromUTC returns x if n is timezone('UTC', x), as [InUTC] writes, and else nil.
func FromUTC(n *sqltree.Node) *sqltree.Node {
	if args := n.Args(); n.Function() == "timezone" && len(args) == 2 && args[0].Text("literal", "text") == "UTC" {
		return args[1]
	}
	return nil
}

// utcColumns lists the TIMESTAMP columns of a stream in FROM. Any other node has none.
func utcColumns(n *sqltree.Node, tables catalog.Catalog) (names []string) {
	t := Table(n, tables)
	if t == nil || !t.IsStream() {
		return nil
	}
	for _, c := range t.Columns {
		if c.Type == timestamp {
			names = append(names, c.Name)
		}
	}
	return names
}

// withZone is the edit that makes streams' TIMESTAMP columns TIMESTAMPTZ, and lets that spread to all that is in UTC.
func (p *probe) withZone(n, rebuilt *sqltree.Node, actual binding, tables catalog.Catalog) *sqltree.Node {
	isTimestamp := func(operand *sqltree.Node) bool { return actual.types[p.tags[operand]] == timestamp }
	switch args := n.Args(); {
	case n.Class() == "CAST" && sqltree.Same(n.Text("type_expr", "type_name"), timestamp) && isTimestamp(n.Get("child")):
		return rebuilt.Get("child").As(rebuilt.Alias())
	case n.Function() == "timezone" && len(args) == 2 && isTimestamp(args[1]):
		// It has been told the zone, and given the other type it would convert the other way.
		return rebuilt.WithArgs(rebuilt.Args()[0], sqltree.Cast(rebuilt.Args()[1], timestamp))
	}
	var replaced []*sqltree.Node
	for _, name := range utcColumns(n, tables) {
		replaced = append(replaced, sqltree.Replacement(name, sqltree.Cast(sqltree.Column(name), "TIMESTAMPTZ")))
	}
	if replaced == nil {
		return rebuilt
	}
	rows := sqltree.Select(sqltree.Table(n.Texts("qualified_name", "path")...), sqltree.Star().With("replace_list", sqltree.List(replaced...)))
	return sqltree.Derived(rows).As(n.Alias()).With("column_name_alias", sqltree.Strings(n.Texts("column_name_alias")...))
}

// mayCastToZone reports whether a query that cannot be probed may cast a TIMESTAMP to a TIMESTAMPTZ.
func mayCastToZone(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect) bool {
	if plan, err := planOf(query, d); err == nil {
		return plan.Contains(castsToZone)
	}
	// DuckDB cannot write out some plans, so any source of a TIMESTAMPTZ counts.
	isZoned := func(typ string) bool {
		return strings.Contains(sqltree.Fold(typ), "time zone") || strings.Contains(sqltree.Fold(typ), "tz")
	}
	return query.Contains(func(n *sqltree.Node) bool {
		if Table(n, tables) != nil {
			return slices.ContainsFunc(Columns(n, tables), func(c catalog.Column) bool { return isZoned(c.Type) })
		}
		return d.Kind(n.Function())&sqltree.Clock != 0 || slices.Contains(zonedFunctions, n.Function()) ||
			isZoned(n.Text("type_name")) || sqltree.ContainsName(n.Names(), "current_timestamp")
	})
}

// zonedFunctions can make a TIMESTAMPTZ of other types.
var zonedFunctions = []string{"make_timestamptz", "strptime", "timezone", "to_timestamp", "try_strptime", "uuid_extract_timestamp"}

// Doubt says whether a query may still take a stream's TIMESTAMP as a local time.
type Doubt struct{ exists bool }

var namesOfUTC = []string{"UTC", "UCT", "GMT", "Universal", "Zulu"}

// Check returns a [*sqltree.Problem] if the query could give a wrong answer in a session of the zone.
func (d Doubt) Check(zone string) error {
	if !d.exists || sqltree.ContainsName(namesOfUTC, strings.TrimPrefix(zone, "Etc/")) {
		return nil
	}
	return &sqltree.Problem{Position: -1, Message: "a TIMESTAMP meets a TIMESTAMPTZ where it would be read as a time in " + zone + ", but those of a stream hold UTC\n" +
		"Name the columns in the place of * or USING, or give the TIMESTAMP its zone, as in ts AT TIME ZONE 'UTC'."}
}
