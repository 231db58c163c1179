package web

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
)

const (
	// rowsHeader lets a client tell a whole answer even through a proxy that hides a broken connection.
	rowsHeader    = "Edged-Rows"
	warningHeader = "Edged-Warning"
	// Clients refuse long headers.
	maxWarnings, maxWarningBytes = 8, 500

	gridFormat, parquetFormat = "grid", "parquet"
)

// The first format of a media type is the one that Accept chooses.
var formats = []struct{ name, media string }{
	{string(render.JSON), "application/json"},
	{string(render.JSONLines), "application/jsonl"},
	{string(render.CSV), "text/csv"},
	{string(render.Spreadsheet), "text/csv"},
	{parquetFormat, "application/vnd.apache.parquet"},
	{gridFormat, "application/json"},
}

// format goes by the option, or else by the first type in Accept.
func (c *call) format() (name, media string) {
	accepted, _, _ := strings.Cut(c.request.Header.Get("Accept"), ",")
	accepted, _, _ = strings.Cut(accepted, ";")
	var names []string
	for _, f := range formats {
		if c.options.Get("format") == f.name || !c.options.Has("format") && strings.EqualFold(accepted, f.media) {
			return f.name, f.media
		}
		names = append(names, f.name)
	}
	return c.choice("format", names...), formats[0].media
}

func serveQuery(c *call) (err error) {
	format, media := c.format()
	req := api.QueryRequest{Params: c.params(), AllowPartial: c.flag("allow_partial"), WithPlan: c.flag("plan")}
	limit := c.count("limit", math.MaxInt64)
	if format != gridFormat && (req.WithPlan || c.options.Has("limit")) {
		return fault.New(fault.Invalid, "the options plan and limit go only with format=grid").Fix("Add that, or use /v1/explain and SQL's LIMIT.")
	}
	req.SQL, err = c.sql()
	if err != nil {
		return err
	}
	switch format {
	case parquetFormat:
		return c.session.Export(c.context(), req, func(head api.Head, size int64) io.Writer {
			c.setHeaders(head, media)
			c.Header().Set("Content-Length", strconv.FormatInt(size, 10))
			return c
		})
	case gridFormat:
		out := &grid{call: c, left: limit}
		if err := c.session.Query(c.context(), req, out); err != nil && !errors.Is(err, errEnough) {
			return err
		}
		return out.close()
	}
	out := &printer{call: c, format: render.Format(format), media: media}
	if err := c.session.Query(c.context(), req, out); err != nil {
		return err
	}
	return out.rows.Close()
}

func (c *call) setHeaders(head api.Head, media string) {
	if strings.HasPrefix(media, "text/") {
		media += "; charset=utf-8"
	}
	c.Header().Set("Content-Type", media)
	c.Header().Set(rowsHeader, strconv.FormatInt(head.Count, 10))
	for i, warning := range head.Warnings {
		if i == maxWarnings {
			c.Header().Add(warningHeader, `"and more, which format=grid gives"`)
			break
		}
		c.Header().Add(warningHeader, strconv.QuoteToASCII(strings.ToValidUTF8(warning[:min(len(warning), maxWarningBytes)], "")))
	}
}

// printer writes an answer as the command line does.
type printer struct {
	*call
	format render.Format
	media  string
	rows   *render.Writer
}

func (p *printer) Head(head api.Head) error {
	p.setHeaders(head, p.media)
	p.rows = render.NewWriter(p.call, p.format, head.Rendered())
	return nil
}

func (p *printer) Row(row []*string) error { return p.rows.Write(row) }

// grid writes an answer as one object: its head, and then its rows as lists of text.
type grid struct {
	*call
	left    int64
	buffer  *bufio.Writer
	encoder *json.Encoder
	started bool
}

var errEnough = errors.New("the rest of the rows are not wanted")

func (g *grid) Head(head api.Head) error {
	g.setHeaders(head, "application/json")
	g.buffer = bufio.NewWriterSize(g.call, 64<<10)
	g.encoder = json.NewEncoder(g.buffer)
	object, err := json.Marshal(head)
	if err == nil {
		_, err = g.buffer.Write(append(bytes.TrimSuffix(object, []byte("}")), ",\"rows\":[\n"...))
	}
	return err
}

func (g *grid) Row(row []*string) error {
	if g.left == 0 {
		return errEnough
	}
	g.left--
	if g.started {
		_ = g.buffer.WriteByte(',') // the buffer keeps the error for the next write
	}
	g.started = true
	return g.encoder.Encode(row)
}

func (g *grid) close() error {
	_, _ = g.buffer.WriteString("]}\n") // likewise
	return g.buffer.Flush()
}
