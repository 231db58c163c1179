package output

import (
	"io"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

// Formats names the formats of rows.
var Formats = []string{"table", "csv", "json", "jsonl", "spreadsheet"}

// RowPrinter prints an answer as it arrives.
type RowPrinter struct {
	stdout, stderr io.Writer
	format         render.Format
	rows           *render.Writer
	count          int64
}

// NewRowPrinter returns one that prints the answer's warnings to stderr.
func NewRowPrinter(stdout, stderr io.Writer, format render.Format) *RowPrinter {
	return &RowPrinter{stdout: stdout, stderr: stderr, format: format}
}

// Count returns how many rows have been printed.
func (p *RowPrinter) Count() int64 { return p.count }

// Head implements [api.Rows].
func (p *RowPrinter) Head(head api.Head) error {
	p.begin(head.Warnings, head.Rendered())
	return nil
}

func (p *RowPrinter) begin(warnings []string, columns []render.Column) {
	Warn(p.stderr, warnings...)
	p.rows = render.NewWriter(p.stdout, p.format, columns)
}

// Row implements [api.Rows].
func (p *RowPrinter) Row(row []*string) error {
	p.count++
	return p.rows.Write(row)
}

// Finish closes the answer only if the query, whose error it returns, gave all of it.
func (p *RowPrinter) Finish(err error) error {
	if err == nil {
		return p.rows.Close()
	}
	if p.rows != nil {
		_ = p.rows.Flush() // err is the failure to report
	}
	return err
}
