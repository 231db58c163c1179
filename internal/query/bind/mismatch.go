package bind

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// shownForms is how many of a function's forms an error names.
const shownForms = 3

// DuckDB gives the function, the types and the forms only in its message.
var (
	noMatch       = regexp.MustCompile(`^No function matches the given name and argument types '([^(]+)\((.*)\)'\.`)
	candidateForm = regexp.MustCompile(`\n\t(.+?)(?:, /)?\) ->`)
	literalTypes  = strings.NewReplacer("INTEGER_LITERAL", "INTEGER", "STRING_LITERAL", "VARCHAR")
	isBareKey     = regexp.MustCompile(`^[\w-]+$`).MatchString
)

// explainMismatch words a call with the wrong types in two sentences, where DuckDB lists every
// form of the function. The usual cause is a column of numbers that was read as text.
func explainMismatch(err error, tree *sqltree.Node, read []*catalog.Table) error {
	p, ok := errors.AsType[*sqltree.Problem](err)
	if !ok {
		return err
	}
	call := noMatch.FindStringSubmatch(p.Message)
	if call == nil {
		return err
	}
	var forms []string
	for _, form := range candidateForm.FindAllStringSubmatch(p.Message, -1) {
		forms = append(forms, form[1]+")")
	}
	cause, remedy := fmt.Sprintf("%s cannot take (%s)", call[1], literalTypes.Replace(call[2])), "Cast the arguments"
	types := strings.Split(call[2], ", ")
	if at, wanted := misplacedText(types, strings.Join(forms, " ")); wanted != "" {
		remedy = "Cast the text to " + wanted
		if t, column := textColumn(read, columnAt(tree, p.Position, at, len(types))); t != nil {
			cause += fmt.Sprintf(", as column %s of %s was read as text", sqltree.Ident(column), t.Name)
			remedy = retyping(t, column, wanted)
		}
	} else if len(forms) > 0 {
		remedy += " to suit a form such as " + strings.Join(forms[:min(len(forms), shownForms)], " or ")
	}
	return &sqltree.Problem{Position: p.Position, Message: cause + "\n" + remedy + "."}
}

// misplacedText returns the argument that fails for being text, if one surely does, and a type that the forms take.
func misplacedText(types []string, forms string) (at int, wanted string) {
	at = slices.Index(types, "VARCHAR")
	// Where a form takes text too, only a call with nothing else is sure to have too much of it.
	mixed := slices.ContainsFunc(types, func(typ string) bool { return literalTypes.Replace(typ) != "VARCHAR" })
	if at < 0 || mixed && strings.Contains(forms, "VARCHAR") {
		return 0, ""
	}
	for _, typ := range []string{"DOUBLE", "TIMESTAMP"} {
		if strings.Contains(forms, typ) {
			return at, typ
		}
	}
	return 0, ""
}

// columnAt returns one of the arguments of the call at a position, if that is a column.
func columnAt(tree *sqltree.Node, position, arg, of int) string {
	for n := range tree.All() {
		if args := n.Args(); n.Position() == position && len(args) == of && args[arg].IsColumn() {
			names := args[arg].Names()
			return names[len(names)-1]
		}
	}
	return ""
}

// textColumn returns the table that has text under the name, if only one does, and its own spelling of it.
func textColumn(tables []*catalog.Table, name string) (found *catalog.Table, column string) {
	for _, t := range tables {
		for _, c := range t.Columns {
			if c.Type != "VARCHAR" || !sqltree.Same(c.Name, name) {
				continue
			}
			if found != nil {
				return nil, ""
			}
			found, column = t, c.Name
		}
	}
	return found, column
}

// retyping names the keys that give a column another type.
func retyping(t *catalog.Table, column, typ string) string {
	key := func(name string) string {
		if isBareKey(name) {
			return name
		}
		return fmt.Sprintf("%q", name)
	}
	setting := fmt.Sprintf("columns.%s.type = %q, and nulls for any word that means no value, under [tables.%s]", key(column), typ, key(t.Name))
	if t.Parts[0].Copies[0].Stream {
		setting = fmt.Sprintf("%s = %q in the schema of [streams.%s]", key(column), typ, key(t.Name))
	}
	return fmt.Sprintf("Set %s in its owner's edged.toml, or write %s::%s", setting, sqltree.Ident(column), typ)
}
