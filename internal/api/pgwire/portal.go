package pgwire

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgvalue"
)

// maxPortals bounds a connection's, each of which may hold a whole answer.
const maxPortals = 64

// portal is a statement with its parameters, and how far its rows have been read.
// Its query runs when its columns or its rows are first wanted.
type portal struct {
	*statement
	req api.QueryRequest
	// formats is as in Bind: none, one for all the columns, or one for each.
	formats []int16
	ctx     context.Context
	cancel  context.CancelCauseFunc

	head *api.Head
	// next and stop drive the source, which gives its head as a nil row.
	next func() ([]*string, bool)
	stop func()
	// err is why the rows ended early.
	err error
	// described are the columns as the client knows them.
	described []api.Column
	encoder   *pgvalue.Encoder
}

// portals are a connection's, by name.
type portals map[string]*portal

func (all portals) close(name string) {
	if p := all[name]; p != nil {
		p.cancel(failure(noPortal, "the portal %q is closed", name))
		p.stop()
		delete(all, name)
	}
}

func (all portals) closeAll() {
	for name := range all {
		all.close(name)
	}
}

// named counts the entries but for the unnamed one, which no limit covers.
func named[T any](all map[string]*T) int {
	if all[""] != nil {
		return len(all) - 1
	}
	return len(all)
}

func (c *conn) request(st *statement, params []api.Param) api.QueryRequest {
	return api.QueryRequest{SQL: st.text, Params: params, Zone: c.txn.now[zoneSetting], AllowPartial: c.txn.now[partialSetting] == "on"}
}

// open makes a portal. One with no name takes the place of the last.
func (c *conn) open(name string, st *statement, params []api.Param, formats []int16) (*portal, error) {
	if name == "" {
		c.portals.close(name)
	}
	if err := c.txn.admit(st); err != nil {
		return nil, err
	}
	if c.portals[name] != nil {
		return nil, failure(portalExists, "there is already a portal %q", name)
	}
	if name != "" && named(c.portals) >= maxPortals {
		return nil, failure(tooLarge, "the connection already has %d portals", maxPortals).hint("Close some, or end the transaction.")
	}
	p := &portal{statement: st, req: c.request(st, params), formats: formats, stop: func() {}}
	p.ctx, p.cancel = context.WithCancelCause(c.ctx)
	c.portals[name] = p
	return p, nil
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, c.txn.admit(p.statement)
	}
	return nil, failure(noPortal, "there is no portal %.80q", name).hint("A portal ends with its transaction.")
}

// portalRows passes a source's rows to whoever pulls them.
type portalRows struct {
	p     *portal
	yield func([]*string) bool
}

var errEnough = errors.New("the rest of the rows are not wanted")

func (f portalRows) Head(head api.Head) error {
	f.p.head = &head
	return f.Row(nil)
}

func (f portalRows) Row(row []*string) error {
	if !f.yield(row) {
		return errEnough
	}
	return nil
}

// start runs a portal's query as far as its head, once.
func (c *conn) start(p *portal) error {
	if p.next != nil {
		return p.err
	}
	defer c.interruptible(p.cancel)()
	p.next, p.stop = iter.Pull(func(yield func([]*string) bool) {
		req, err := c.rewriteLiterals(p.ctx, p.statement, p.req)
		if err == nil {
			err = p.source.query(p.ctx, c, req, portalRows{p, yield})
		}
		p.err = p.locate(err)
	})
	_, p.err = p.pull()
	if p.err != nil {
		return p.err
	}
	for _, text := range p.head.Warnings {
		c.warn(warning, text)
	}
	return nil
}

// pull returns the next row, or nil after the last.
func (p *portal) pull() ([]*string, error) {
	row, _ := p.next()
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	return row, p.err
}

var errChanged = failure(unsupported, "cached plan must not change result type").hint("The query's columns have changed since it was prepared; prepare it again.")

// makeEncoder makes one, once, for the columns as the client knows them.
func (p *portal) makeEncoder() (err error) {
	if p.encoder == nil {
		p.described = p.columns
		if p.described == nil {
			p.described = p.head.Columns
		}
		p.encoder, err = newEncoder(p)
	}
	return err
}

func newEncoder(p *portal) (*pgvalue.Encoder, error) {
	described := p.described
	if len(described) != len(p.head.Columns) {
		return nil, errChanged
	}
	binary, err := binaryFlags(p.formats, len(described))
	if err != nil {
		return nil, err
	}
	columns := make([]pgvalue.Column, len(described))
	for i, column := range p.head.Columns {
		if column.Name != described[i].Name {
			return nil, errChanged
		}
		columns[i] = pgvalue.Column{Type: pgvalue.Of(column.Type), Described: pgvalue.Of(described[i].Type), Binary: binary[i]}
	}
	return pgvalue.NewEncoder(columns, p.req.Zone), nil
}

// binaryFlags says of each of n values whether it is binary.
func binaryFlags(formats []int16, n int) ([]bool, error) {
	if len(formats) > 1 && len(formats) != n {
		return nil, violation("the client gave %d formats for %d values", len(formats), n)
	}
	binary := make([]bool, n)
	for i := 0; i < n && len(formats) > 0; i++ {
		format := formats[i%len(formats)]
		binary[i] = format == pgproto3.BinaryFormat
		if !binary[i] && format != pgproto3.TextFormat {
			return nil, violation("there is no format %d", format)
		}
	}
	return binary, nil
}

func (st *statement) rowDescription(columns []api.Column, formats []int16) *pgproto3.RowDescription {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		t := pgvalue.Of(column.Type)
		fields[i] = pgproto3.FieldDescription{Name: []byte(field(column.Name)), DataTypeOID: t.OID, DataTypeSize: t.Size, TypeModifier: t.Modifier}
		if len(st.params) > 0 {
			fields[i].TypeModifier = -1 // a decimal's scale may go by the values, and drivers keep what they are told
		}
		if len(formats) > 0 {
			fields[i].Format = formats[i%len(formats)]
		}
	}
	return &pgproto3.RowDescription{Fields: fields}
}

// describePortal runs the query for its columns, since it is about to run in any case.
func (c *conn) describePortal(p *portal, sayNoData bool) error {
	if p.command != nil {
		if sayNoData {
			c.wire.send(&pgproto3.NoData{})
		}
		return nil
	}
	if err := c.start(p); err != nil {
		return err
	}
	if !p.fixed {
		p.columns = p.head.Columns
	}
	err := p.makeEncoder()
	if err == nil {
		c.wire.send(p.rowDescription(p.described, p.formats))
	}
	return err
}

// execute runs a command, or sends rows: all that are left if limit is 0.
func (c *conn) execute(p *portal, limit int64) error {
	if p.command != nil {
		tag, err := p.command(c, p.req.Params)
		switch {
		case err != nil:
			return err
		case tag == "":
			c.wire.send(&pgproto3.EmptyQueryResponse{})
		default:
			c.wire.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
		}
		return nil
	}
	if err := c.start(p); err != nil {
		return err
	}
	if err := p.makeEncoder(); err != nil {
		return err
	}
	defer c.interruptible(p.cancel)()
	var message pgproto3.DataRow
	for sent := int64(0); c.wire.err == nil; sent++ {
		if sent == limit && limit > 0 {
			c.wire.send(&pgproto3.PortalSuspended{})
			return nil
		}
		row, err := p.pull()
		if err != nil {
			return err
		}
		if row == nil {
			c.wire.send(&pgproto3.CommandComplete{CommandTag: []byte(p.completion(sent))})
			return nil
		}
		message.Values, err = p.encoder.Encode(row)
		if errors.Is(err, pgvalue.ErrOtherType) {
			return errChanged
		}
		if err != nil {
			return coded(outOfRange, err)
		}
		c.wire.send(&message)
	}
	return errGone
}

func (p *portal) completion(rows int64) string {
	switch p.tag {
	case "":
		return fmt.Sprint("SELECT ", rows)
	case "FETCH":
		return fmt.Sprint("FETCH ", rows)
	}
	return p.tag
}
