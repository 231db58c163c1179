package tabular

import (
	"bytes"
	"strings"
)

// label is what the words at a row's start say of it.
type label uint8

const (
	unlabelled label = iota
	// summary is a word such as "Average", which data has too.
	summary
	// someTotal has more words, as "Total sales" and "North Total" do.
	someTotal
	total
)

// maxLabel is the most bytes in a label.
const maxLabel = 48

var labels = func() map[string]label {
	all := map[string]label{}
	for word := range strings.SplitSeq("total,totals,grand total,grand totals,subtotal,subtotals,sub-total,sub-totals,sum,summe,gesamt,gesamtsumme,gesamtergebnis,"+
		"zwischensumme,total général,total general,totale,totaal,somme,suma,summa,razem,итого,всего,合计,总计,合計,합계", ",") {
		all[word] = total
	}
	for word := range strings.SplitSeq("all,overall,average,avg,mean,median,min,max,minimum,maximum,count,mittelwert,durchschnitt,moyenne,promedio", ",") {
		all[word] = summary
	}
	return all
}()

// labelOf is asked of every row, so it makes no garbage for ASCII.
func labelOf(c Cell) label {
	field := trim(bytes.TrimSuffix(trim(c.Text), []byte(":")))
	if len(field) < 3 || len(field) > maxLabel || field[0] <= '9' && field[len(field)-1] <= '9' {
		return unlabelled
	}
	var room [maxLabel]byte
	lower := room[:len(field)]
	for i, b := range field {
		// Of the labels' other letters, only the Cyrillic have capitals at their start.
		if b == 0xd0 {
			lower = bytes.ToLower(field)
			break
		}
		if lower[i] = b; 'A' <= b && b <= 'Z' {
			lower[i] |= 0x20
		}
	}
	if l := labels[string(lower)]; l != unlabelled {
		return l
	}
	if first := bytes.IndexByte(lower, ' '); first > 0 &&
		(labels[string(lower[:first])] == total || labels[string(lower[bytes.LastIndexByte(lower, ' ')+1:])] == total) {
		return someTotal
	}
	return unlabelled
}

// label returns that of a row's first cell with anything in it.
func (r row) label() label {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			return labelOf(c)
		}
	}
	return unlabelled
}
