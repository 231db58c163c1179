package render

import (
	"regexp"
	"strings"

	"github.com/edged/edged/internal/base/charset"
)

var (
	// formulaStart matches where a spreadsheet could begin a formula. One that is set
	// to split at semicolons or tabs starts a cell after each, whatever the quotes say.
	formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([ "\p{Zs}\x00]*[-+=@－＋＝＠])`)
	plainNumber  = regexp.MustCompile(`^-?\d*\.?\d+(e[-+]?\d+)?$`)
)

// spreadsheetEncoder writes CSV in which an apostrophe keeps text from being run as a formula.
type spreadsheetEncoder struct {
	csvEncoder
	columns []Column
	// started says that the byte-order mark is written, without which Excel does not take the file for UTF-8.
	started bool
}

func newSpreadsheetEncoder(columns []Column) *spreadsheetEncoder {
	header := names(columns)
	for i, name := range header {
		header[i] = escapeFormula(name)
	}
	return &spreadsheetEncoder{csvEncoder: csvEncoder{header: header}, columns: columns}
}

func escapeFormula(text *string) *string {
	if text == nil || !strings.ContainsAny(*text, "-+=@－＋＝＠") {
		return text
	}
	return new(formulaStart.ReplaceAllString(*text, "$1'$2"))
}

func (e *spreadsheetEncoder) row(out []byte, row Row) []byte {
	safe := make(Row, len(row))
	for i, value := range row {
		safe[i] = value
		if value != nil && (e.columns[i].Kind != Number || !plainNumber.MatchString(*value)) {
			safe[i] = escapeFormula(value)
		}
	}
	return appendRecord(e.end(out), safe)
}

func (e *spreadsheetEncoder) end(out []byte) []byte {
	if !e.started {
		out, e.started = append(out, charset.BOM...), true
	}
	return e.csvEncoder.end(out)
}
