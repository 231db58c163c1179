package sqlsplit

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// namer makes up the names of one query's columns and placeholders, such as cost#4.
type namer struct {
	// separator is in every name that it makes, and in no text of the user's.
	separator string
	count     int
	// suffix matches what makes a name unique.
	suffix *regexp.Regexp
}

func newNamer(query *sqltree.Node, tables catalog.Catalog) *namer {
	// The separator shows in fragments, so a secret must not decide it. One can be
	// taken for a name of ours only if it has their quotes.
	text := sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if secret.Is(n) && !strings.Contains(n.Text("literal", "text"), `"`) {
			return sqltree.Null()
		}
		return n
	}).JSON()
	for _, t := range resolve.Tables(query, tables) {
		text += fmt.Sprint(t.Name, t.Columns)
		for _, part := range t.Parts {
			text += part.Name
		}
	}
	separator := "#"
	for strings.Contains(text, separator) {
		separator += "#"
	}
	return &namer{separator: separator, suffix: regexp.MustCompile(separator + `\d+`)}
}

// unique returns a name that nothing else has, and that recalls base.
func (n *namer) unique(base string) string {
	n.count++
	return base + n.separator + strconv.Itoa(n.count)
}

// anyValue returns a select item for a query whose rows are only counted.
func (n *namer) anyValue() *sqltree.Node { return sqltree.Int(1).As(n.unique("row")) }

// signature hashes texts without the numbers in their names, so that it is the same in any query.
func (n *namer) signature(texts ...string) string {
	plain := n.suffix.ReplaceAllString(fmt.Sprintf("%q", texts), "")
	return fmt.Sprintf("%.16s", sha256.Sum256([]byte(plain)))
}
