package sqltree

import "strings"

// ListText returns a list of plain values as text that DuckDB casts to that list. A nil item is NULL.
func ListText(items []*string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		if item == nil {
			quoted[i] = "NULL"
		} else {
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
	rest := strings.TrimLeft(text[1:len(text)-1], " ")
	for rest != "" {
		item, after, ok := firstItem(rest)
		if !ok {
			return nil, false
		}
		items = append(items, item)
		rest = strings.TrimLeft(after, " ")
	}
	return items, true
}

// firstItem reads an item and the comma that may follow it.
func firstItem(text string) (item *string, rest string, ok bool) {
	quote := text[0]
	if quote != '\'' && quote != '"' {
		word, rest, _ := strings.Cut(text, ",")
		word = strings.TrimRight(word, " ")
		if strings.EqualFold(word, "NULL") {
			return nil, rest, true
		}
		return &word, rest, true
	}
	var value strings.Builder
	at := 1
	for ; at < len(text) && text[at] != quote; at++ {
		if text[at] == '\\' && at+1 < len(text) {
			at++
		}
		value.WriteByte(text[at])
	}
	if at == len(text) {
		return nil, "", false
	}
	rest, hasComma := strings.CutPrefix(strings.TrimLeft(text[at+1:], " "), ",")
	return new(value.String()), rest, hasComma || rest == ""
}
