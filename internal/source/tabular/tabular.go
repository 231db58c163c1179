// Package tabular reads rows as people and programs save them, and writes them
// again in one plain form, which leaves DuckDB nothing to guess.
//
// It takes two passes, and holds few rows at a time. The first surveys each file:
// where its table starts and ends, and what each column's values could be. Once
// every file has had its say, [Table.Infer] chooses the types, the decimal marks
// and the order of dates. The second pass writes the rows.
//
// A detector finds a CSV file's dialect and header, a profile records what the values of
// one file's column could be, the schema unites the files, and a writer respells the values.
// DuckDB's own sniffer does not suffice: it takes 25/04/26 for a day in 2025, and a ragged
// row for the header.
//
// A value is changed only where one reading fits. Where two do, that is a
// [Problem]. Where none does, the column stays text, with a [Note].
package tabular

import (
	"fmt"
)

const (
	// MaxRow is the most bytes in one row.
	MaxRow = 16 << 20
	// MaxColumns is the most columns in one table.
	MaxColumns = 4096
)

// Settings are what the owner has said of a table's files. Each is worked out if it is unset.
type Settings struct {
	Nulls      []string
	Delimiter  string
	Quote      *string
	Escape     string
	Decimal    string
	DateFormat string
	// Skip counts lines above the header. Units and Footer count rows below it and at the end.
	Skip   *int
	Units  *int
	Footer *int
	Header *bool
	// Types holds DuckDB's name of each declared type, by the column's name in lower case.
	Types map[string]string
}

// Problem is why files cannot be read.
type Problem struct {
	// Public quotes no value, path or line, since every member may see it.
	Public string
	// Detail is for the owner alone.
	Detail string
}

func (p *Problem) Error() string { return p.Public + ": " + p.Detail }

// place is where a file's rows come from, for messages.
type place struct {
	file string
	// unit is what is counted in it: lines or rows.
	unit string
}

func (p place) at(line int, format string, args ...any) string {
	return fmt.Sprintf("%s, %s %d: %s", p.file, p.unit, line, fmt.Sprintf(format, args...))
}

func (p place) problem(public string, line int, format string, args ...any) *Problem {
	return &Problem{public, p.at(line, format, args...)}
}

const (
	notUTF8     = "one of its files is not UTF-8 text; set encoding"
	rowTooLarge = "one of its rows is larger than 16 MiB"
	encodeHint  = `set encoding to the one that the file has, such as "windows-1252", or save it as UTF-8`
)

// hasNUL is the problem of text that is likely UTF-16, and was read as UTF-8.
func (p place) hasNUL(line int, likely string) *Problem {
	return p.problem(notUTF8, line, "it has NUL bytes; if it is UTF-16 with no byte-order mark, set encoding = %q", likely)
}
