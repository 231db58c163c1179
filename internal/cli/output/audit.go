package output

import (
	"io"
	"strconv"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

var auditColumns = []render.Column{
	{Name: "time"}, {Name: "to"}, {Name: "requester"}, {Name: "level", Kind: render.Number},
	{Name: "rows", Kind: render.Number}, {Name: "bytes", Kind: render.Number}, {Name: "allowed", Kind: render.Bool},
	{Name: "tables", Kind: render.RawJSON}, {Name: "what"}, {Name: "released", Kind: render.Bool}, {Name: "token"}, {Name: "query"},
	{Name: "coordinator"}, {Name: "text_digest"},
}

// Audit prints a row for each entry.
func Audit(w io.Writer, format render.Format, entries []api.AuditEntry) error {
	rows := make([]render.Row, len(entries))
	for i, e := range entries {
		rows[i] = render.Row{
			new(e.Time.Format("2006-01-02T15:04:05.000Z07:00")), &e.To, &e.Requester, IntCell(e.Label.Level), IntCell(e.Rows), IntCell(e.Bytes),
			new(strconv.FormatBool(e.Allowed)), ListCell(format, e.Tables), new(e.What + e.Reason), new(strconv.FormatBool(e.Released)), OptionalCell(e.Token), &e.Query,
			OptionalCell(e.Coordinator), OptionalCell(e.Text),
		}
	}
	return render.All(w, format, auditColumns, rows)
}
