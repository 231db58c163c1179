package sqltree

import (
	"slices"
	"strings"
)

// ReadOnlyRemedy says what to do in place of the first statement of a text that is no SELECT.
func ReadOnlyRemedy(text string) string {
	var words []string
	for _, token := range Tokens(text) {
		words = append(words, Fold(token))
	}
	for i := range words {
		if i > 0 && words[i-1] != ";" {
			continue
		}
		if remedy := remedyFor(words[i], words[i+1:]); remedy != "" {
			return remedy
		}
	}
	// DuckDB runs a PIVOT that has to find its own values as a CREATE TYPE.
	if slices.Contains(words, "pivot") || slices.Contains(words, "pivot_wider") {
		return "A PIVOT must list its values with IN."
	}
	if slices.Contains(words, "with") { // before an INSERT, an UPDATE or a DELETE
		return changeFiles
	}
	return "Ask with a SELECT."
}

const changeFiles = "To change a table, change its files."

// createModifiers may stand between CREATE and what it makes.
var createModifiers = strings.Fields("or replace temp temporary recursive materialized unique")

func remedyFor(verb string, rest []string) string {
	switch verb {
	case "insert", "update", "delete", "merge", "truncate":
		return changeFiles
	case "create", "drop", "alter":
		i := slices.IndexFunc(rest, func(word string) bool { return !slices.Contains(createModifiers, word) })
		if i < 0 {
			return ""
		}
		return remedyForObject(rest[i])
	case "load", "install":
		return "It loads no extensions, and only those that are built in work."
	case "attach", "detach", "import":
		return "To read a file or an SQLite database, add a table for it to a node's edged.toml."
	case "copy", "export":
		return "To save an answer, run `edged query --format csv` into a file."
	case "set", "reset", "pragma", "use":
		return "A query has no settings of its own; a node's are in its edged.toml."
	case "grant", "revoke":
		return "Who may read a table is set by its level and allow list, in its node's edged.toml."
	}
	return ""
}

func remedyForObject(kind string) string {
	switch kind {
	case "table":
		return "To add, change or remove a table, edit its node's edged.toml and run `edged reload`."
	case "view":
		return "It keeps no views, so name the subquery with WITH in each query that needs it."
	case "macro", "function":
		return "It keeps no macros or functions, so write the expression out in the query."
	case "index":
		return "It has no indexes, and reads each table from its files."
	}
	return ""
}
