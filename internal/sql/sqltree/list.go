package sqltree

import "strings"

// ListText returns a list of plain values as text that DuckDB casts to that list. A nil item is NULL.
func ListText(items []*string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		if quoted[i] = "NULL"; item != nil {
			quoted[i] = "'" + itemEscaper.Replace(*item) + "'"
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var itemEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// ListItems undoes [ListText], and reads a list of plain values as DuckDB prints it.
func ListItems(text string) (items []*string, ok bool) {
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return nil, false
	}
	for rest := strings.TrimLeft(text[1:len(text)-1], " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		if rest[0] != '\'' && rest[0] != '"' {
			var item string
			item, rest, _ = strings.Cut(rest, ",")
			if item = strings.TrimRight(item, " "); strings.EqualFold(item, "NULL") {
				items = append(items, nil)
			} else {
				items = append(items, &item)
			}
			continue
		}
		var item strings.Builder
		at := 1
		for ; at < len(rest) && rest[at] != rest[0]; at++ {
			if rest[at] == '\\' && at+1 < len(rest) {
				at++
			}
			item.WriteByte(rest[at])
		}
		if at == len(rest) {
			return nil, false
		}
		if rest, ok = strings.CutPrefix(strings.TrimLeft(rest[at+1:], " "), ","); !ok && rest != "" {
			return nil, false
		}
		items = append(items, new(item.String()))
	}
	return items, true
}
