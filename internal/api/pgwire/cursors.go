package pgwire

import (
	"context"
	"strconv"

	"github.com/edged/edged/internal/api"
)

// A cursor is a portal that SQL opens, as psql's FETCH_COUNT and psycopg's named cursors do.

var errForwardOnly = failure(unsupported, "a cursor only moves forward, and ends with its transaction")

func (p *parser) declare() *statement {
	name := p.name()
	p.takeAny("insensitive", "asensitive")
	p.take("no", "scroll")
	if p.takeAny("scroll", "binary", "cursor with hold") != "" {
		p.err = errForwardOnly
	} else if p.takeAny("cursor for", "cursor without hold for") == "" {
		p.fail()
	}
	rows := p.query()
	st := *rows
	st.command = func(c *conn, params []api.Param) (string, error) {
		if c.txn.status == idle {
			return "", errNoTransaction.hint("Declare the cursor after BEGIN.")
		}
		cursor, err := c.open(name, rows, params, nil)
		if err != nil {
			return "", err
		}
		if err := c.start(cursor); err != nil {
			c.portals.close(name)
			return "", err
		}
		return "DECLARE CURSOR", nil
	}
	return &st
}

func (p *parser) fetch() *statement {
	f := fetched{count: 1}
	p.takeAny("next", "forward")
	switch {
	case p.takeAny("prior", "first", "last", "absolute", "relative", "backward", "-", "0") != "":
		p.err = errForwardOnly
	case p.take("all"):
		f.count = -1
	case p.more():
		if count, err := strconv.ParseInt(p.tokens[0].text, 10, 64); err == nil {
			f.count, p.tokens = count, p.tokens[1:]
		}
	}
	p.takeAny("from", "in")
	f.cursor = p.name()
	return &statement{source: f, tag: "FETCH"}
}

// fetched is the source of a cursor's next rows, or of all the rest if count is negative.
type fetched struct {
	cursor string
	count  int64
}

// find returns the cursor, once it has its columns.
func (f fetched) find(c *conn) (*portal, error) {
	p, err := c.portal(f.cursor)
	if err != nil {
		return nil, err
	}
	if _, nested := p.source.(fetched); nested || p.command != nil {
		return nil, failure(noPortal, "the portal %q is no cursor", f.cursor)
	}
	return p, c.start(p)
}

func (f fetched) describe(_ context.Context, c *conn, _ api.DescribeRequest) (api.Description, error) {
	p, err := f.find(c)
	if err != nil {
		return api.Description{}, err
	}
	return api.Description{Columns: p.head.Columns}, nil
}

func (f fetched) query(_ context.Context, c *conn, _ api.QueryRequest, out api.Rows) error {
	p, err := f.find(c)
	if err != nil {
		return err
	}
	if err := out.Head(api.Head{Columns: p.head.Columns}); err != nil {
		return err
	}
	for left := f.count; left != 0; left-- {
		row, err := p.pull()
		if row == nil {
			return err
		}
		if err := out.Row(row); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) close() *statement {
	if p.take("all") {
		return commandOf("CLOSE CURSOR ALL", func(c *conn) error {
			c.portals.closeAll()
			return nil
		})
	}
	name := p.name()
	return commandOf("CLOSE CURSOR", func(c *conn) error {
		_, err := c.portal(name)
		c.portals.close(name)
		return err
	})
}
