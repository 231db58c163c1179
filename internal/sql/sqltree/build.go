package sqltree

import "strconv"

// The constructors set only the fields that DuckDB requires; it defaults the rest.

func object() *Node { return &Node{kind: kindObject} }

func typed(typ string) *Node { return object().With("type", String(typ)) }

func expression(class, typ string) *Node { return typed(typ).With("class", String(class)) }

// Column returns a name, dotted if it has several parts.
func Column(names ...string) *Node {
	return expression("COLUMN_REF", "COLUMN_REF").With("column_names", Strings(names...))
}

// Star returns *.
func Star() *Node { return expression("STAR", "STAR") }

// Int returns an integer literal.
func Int(i int) *Node {
	literal := object().With("kind", String("INTEGER")).With("text", String(strconv.Itoa(i)))
	return expression("CONSTANT", "VALUE_CONSTANT").With("literal", literal)
}

// Coalesce returns the first of the values that is not NULL.
func Coalesce(values ...*Node) *Node {
	return expression("OPERATOR", "OPERATOR_COALESCE").With("children", List(values...))
}

// Try returns the value, or NULL where it would fail.
func Try(value *Node) *Node {
	return expression("OPERATOR", "OPERATOR_TRY").With("children", List(value))
}

// IsNotNull returns value IS NOT NULL.
func IsNotNull(value *Node) *Node {
	return expression("OPERATOR", "OPERATOR_IS_NOT_NULL").With("children", List(value))
}

// Cast returns the value as a type whose name is one word.
func Cast(value *Node, typ string) *Node { return CastTo(value, TypeName(typ)) }

// CastTo returns the value as a type from [TypeName].
func CastTo(value, typ *Node) *Node {
	return expression("CAST", "OPERATOR_CAST").With("child", value).With("type_expr", typ)
}

// TypeName returns a type, such as DECIMAL of two integers or "list" of a type.
func TypeName(name string, of ...*Node) *Node {
	return expression("TYPE", "TYPE").With("type_name", String(name)).With("qualified_name", object().With("path", Strings(name))).With("children", List(of...))
}

// Null returns NULL.
func Null() *Node {
	return expression("CONSTANT", "VALUE_CONSTANT").With("literal", object().With("kind", String("NULL_LITERAL")))
}

// True returns a condition that always holds.
func True() *Node { return Equal(Int(1), Int(1)) }

// Text returns a string literal.
func Text(s string) *Node {
	return expression("CONSTANT", "VALUE_CONSTANT").With("literal", object().With("kind", String("STRING")).With("text", String(s)))
}

// Struct returns a struct whose fields are named by their aliases.
func Struct(fields ...*Node) *Node {
	args := List()
	for _, f := range fields {
		args.vals = append(args.vals, object().With("name", String(f.Alias())).With("expression", f))
	}
	return Call("struct_pack").With("arguments", args)
}

// Lambda returns a function of one parameter.
func Lambda(parameter string, body *Node) *Node {
	return expression("LAMBDA", "LAMBDA").With("lhs", Column(parameter)).With("expr", body).With("syntax_type", String("LAMBDA_KEYWORD"))
}

// QualifiedColumn returns an entry of a star's qualified_exclude_list.
func QualifiedColumn(table, column string) *Node {
	return object().With("table", String(table)).With("column", String(column))
}

// Replacement returns an entry of a star's replace_list.
func Replacement(column string, value *Node) *Node {
	return object().With("key", String(column)).With("value", value)
}

// Call returns a call of a function.
func Call(name string, args ...*Node) *Node {
	return RenameCall(expression("FUNCTION", "FUNCTION"), name).With("order_bys", typed("ORDER_MODIFIER")).WithArgs(args...)
}

// RenameCall returns the call with another function's name, in no schema.
func RenameCall(call *Node, function string) *Node {
	return call.With("function_name", String(function)).With("schema", String("")).With("catalog", String("")).
		With("qualified_name", object().With("path", Strings(function)))
}

// Equal returns left = right.
func Equal(left, right *Node) *Node {
	return expression("COMPARISON", "COMPARE_EQUAL").With("left", left).With("right", right)
}

// Greater returns left > right.
func Greater(left, right *Node) *Node {
	return Equal(left, right).With("type", String("COMPARE_GREATERTHAN"))
}

// And returns the conjunction of the terms, or nil for none.
func And(terms ...*Node) *Node { return conjunction("CONJUNCTION_AND", terms) }

// Or returns the disjunction of the terms, or nil for none.
func Or(terms ...*Node) *Node { return conjunction("CONJUNCTION_OR", terms) }

func conjunction(typ string, terms []*Node) *Node {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return expression("CONJUNCTION", typ).With("children", List(terms...))
}

// Table returns an item of FROM that names a table or a CTE.
func Table(path ...string) *Node { return RenameTable(typed("BASE_TABLE"), path...) }

// RenameTable returns the item of FROM reading another table, with an optional schema.
func RenameTable(ref *Node, path ...string) *Node {
	schema := ""
	if len(path) > 1 {
		schema = path[0]
	}
	return ref.With("table_name", String(path[len(path)-1])).With("schema_name", String(schema)).
		With("catalog_name", String("")).With("qualified_name", object().With("path", Strings(path...)))
}

// Derived returns a query as an item of FROM.
func Derived(query *Node) *Node { return typed("SUBQUERY").WithQuery(query) }

// Select returns SELECT list FROM from. A nil from leaves the clause out.
func Select(from *Node, list ...*Node) *Node {
	if from == nil {
		from = typed("EMPTY")
	}
	return typed("SELECT_NODE").WithCTEs().With("select_list", List(list...)).With("from_table", from).
		With("aggregate_handling", String("STANDARD_HANDLING"))
}

// GroupBy returns the SELECT with the keys as its GROUP BY.
func GroupBy(q *Node, keys ...*Node) *Node {
	if len(keys) == 0 {
		return q
	}
	set := List()
	for i := range keys {
		set.vals = append(set.vals, &Node{text: strconv.Itoa(i)})
	}
	return q.With("group_expressions", List(keys...)).With("group_sets", List(set))
}

// Distinct returns the modifier of SELECT DISTINCT.
func Distinct() *Node { return typed("DISTINCT_MODIFIER") }
