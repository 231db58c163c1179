package tabular

import (
	"bytes"
	"strings"
)

// caption is what the words at a row's start say of it.
type caption uint8

const (
	noCaption caption = iota
	// summary is a word such as "Average", which data has too.
	summary
	// someTotal has more words, as "Total sales" and "North Total" do.
	someTotal
	total
)

// maxCaption is the most bytes in a caption.
const maxCaption = 48

// cyrillicLead is the first byte of each Cyrillic capital in UTF-8.
const cyrillicLead = 0xd0

var captions = func() map[string]caption {
	all := map[string]caption{}
	for word := range strings.SplitSeq("total,totals,grand total,grand totals,subtotal,subtotals,sub-total,sub-totals,sum,summe,gesamt,gesamtsumme,gesamtergebnis,"+
		"zwischensumme,total général,total general,totale,totaal,somme,suma,summa,razem,итого,всего,合计,总计,合計,합계", ",") {
		all[word] = total
	}
	for word := range strings.SplitSeq("all,overall,average,avg,mean,median,min,max,minimum,maximum,count,mittelwert,durchschnitt,moyenne,promedio", ",") {
		all[word] = summary
	}
	return all
}()

// captionOf is asked of every row, so it makes no garbage for ASCII.
func captionOf(c Cell) caption {
	field := trim(bytes.TrimSuffix(trim(c.Text), []byte(":")))
	if len(field) < 3 || len(field) > maxCaption || field[0] <= '9' && field[len(field)-1] <= '9' {
		return noCaption
	}
	var room [maxCaption]byte
	lower := lowerASCII(room[:], field)
	// Of the captions' other letters, only the Cyrillic have capitals at their start.
	if bytes.IndexByte(field, cyrillicLead) >= 0 {
		lower = bytes.ToLower(field)
	}
	if l := captions[string(lower)]; l != noCaption {
		return l
	}
	if first := bytes.IndexByte(lower, ' '); first > 0 &&
		(captions[string(lower[:first])] == total || captions[string(lower[bytes.LastIndexByte(lower, ' ')+1:])] == total) {
		return someTotal
	}
	return noCaption
}

// caption returns that of a row's first cell with anything in it.
func (r row) caption() caption {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			return captionOf(c)
		}
	}
	return noCaption
}
