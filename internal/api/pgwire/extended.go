package pgwire

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgvalue"
	"github.com/edged/edged/internal/query"
)

// A connection keeps at most maxStatements, with maxPrepared bytes of text among them.
const maxStatements, maxPrepared = 1024, 4 << 20

func (c *conn) extended(msg pgproto3.FrontendMessage) error {
	switch msg := msg.(type) {
	case *pgproto3.Parse:
		return c.prepare(msg)
	case *pgproto3.Bind:
		return c.bind(msg)
	case *pgproto3.Describe:
		switch msg.ObjectType {
		case 'S':
			return c.describeStatement(msg.Name)
		case 'P':
			p, err := c.portal(msg.Name)
			if err != nil {
				return err
			}
			return c.describePortal(p, true)
		}
	case *pgproto3.Execute:
		p, err := c.portal(msg.Portal)
		if err != nil {
			return err
		}
		return c.execute(p, int64(msg.MaxRows))
	case *pgproto3.Close:
		switch msg.ObjectType {
		case 'S':
			delete(c.statements, msg.Name)
		case 'P':
			c.portals.close(msg.Name)
		default:
			return errNoObject
		}
		c.wire.send(&pgproto3.CloseComplete{})
		return nil
	}
	return errNoObject
}

var errNoObject = violation("the message names neither a statement nor a portal")

func (c *conn) statement(name string) (*statement, error) {
	if st := c.statements[name]; st != nil {
		return st, nil
	}
	return nil, failure(noStatement, "there is no prepared statement %.80q", name)
}

var errLongName = failure(tooLarge, "a name is longer than %d bytes", maxName)

// prepare keeps a statement. The node first sees its query at Describe or Execute, and so binds it once.
func (c *conn) prepare(msg *pgproto3.Parse) error {
	if msg.Name == "" {
		delete(c.statements, "")
	}
	statements, err := parse(msg.Query)
	switch {
	case err != nil:
		return err
	case len(statements) > 1:
		return failure(syntaxError, "a prepared statement cannot hold several").hint("Send them one by one, or as a simple query.")
	case len(statements) == 0:
		statements = append(statements, &statement{command: commandOf("", nothing).command, allowedIfFailed: true})
	}
	st := statements[0]
	st.params = make([]uint32, max(st.highest, len(msg.ParameterOIDs)))
	copy(st.params, msg.ParameterOIDs)
	st.size = len(msg.Query) + 4*len(st.params) + 64*len(st.literals)
	size := st.size
	for _, other := range c.statements {
		size += other.size
	}
	switch {
	case len(msg.Name) > maxName:
		return errLongName
	case len(st.params) > query.MaxParams:
		return query.ErrManyParams
	case c.statements[msg.Name] != nil:
		return failure(statementExists, "there is already a prepared statement %q", msg.Name)
	case msg.Name != "" && (named(c.statements) == maxStatements || size > maxPrepared):
		return failure(tooLarge, "a connection keeps at most %d prepared statements, of %d MiB in all", maxStatements, maxPrepared>>20).hint("Close some, or DEALLOCATE ALL.")
	}
	if err := c.txn.admit(st); err != nil {
		return err
	}
	c.statements[msg.Name] = st
	c.wire.send(&pgproto3.ParseComplete{})
	return nil
}

// describe asks a statement's source for the types that the client left open, and for its columns if they are wanted.
func (c *conn) describe(st *statement, columns bool) (d api.Description, err error) {
	params := make([]api.Param, len(st.params))
	for i, oid := range st.params {
		params[i].Type = pgvalue.ParamType(oid)
	}
	if st.source != nil && (columns || slices.ContainsFunc(params, func(p api.Param) bool { return p.Type == "" })) {
		ctx, cancel := context.WithCancelCause(c.ctx)
		defer cancel(nil)
		defer c.interruptible(cancel)()
		req := api.DescribeRequest{ParamsOnly: !columns}
		req.QueryRequest, err = c.rewriteLiterals(ctx, st, c.request(st, params))
		if err == nil {
			d, err = st.source.describe(ctx, c, req)
		}
		if ctx.Err() != nil {
			return d, context.Cause(ctx)
		}
		if err != nil {
			return d, st.locate(err)
		}
	}
	for i := len(d.Params); i < len(params); i++ {
		d.Params = append(d.Params, params[i].Type)
	}
	st.types = d.Params
	return d, nil
}

func (c *conn) describeStatement(name string) error {
	st, err := c.statement(name)
	if err == nil {
		err = c.txn.admit(st)
	}
	if err != nil {
		return err
	}
	if !st.fixed {
		d, err := c.describe(st, st.command == nil)
		if err != nil {
			return err
		}
		// What a FETCH gives depends on its cursor at the time.
		_, varies := st.source.(fetched)
		st.columns, st.fixed = d.Columns, !varies
	}
	oids := make([]uint32, len(st.params))
	for i := range oids {
		oids[i] = st.paramOID(i)
	}
	c.wire.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	if st.command != nil {
		c.wire.send(&pgproto3.NoData{})
	} else {
		c.wire.send(st.rowDescription(st.columns, nil))
	}
	return nil
}

// paramOID returns the type that the client declared, or else the one that its place gives it.
func (st *statement) paramOID(i int) uint32 {
	if oid := st.params[i]; oid != 0 && oid != pgvalue.UnknownOID {
		return oid
	}
	return pgvalue.Of(st.types[i]).OID
}

func (c *conn) bind(msg *pgproto3.Bind) error {
	st, err := c.statement(msg.PreparedStatement)
	switch {
	case err != nil:
		return err
	case len(msg.DestinationPortal) > maxName:
		return errLongName
	case len(msg.Parameters) != len(st.params):
		return violation("the statement has %d parameters, and the client gave %d", len(st.params), len(msg.Parameters))
	}
	binary, err := binaryFlags(msg.ParameterFormatCodes, len(st.params))
	if err == nil {
		err = c.txn.admit(st)
	}
	if err == nil && st.types == nil {
		_, err = c.describe(st, false)
	}
	if err != nil {
		return err
	}
	params := make([]api.Param, len(st.params))
	for i, raw := range msg.Parameters {
		params[i].Type = st.types[i]
		if raw == nil {
			continue
		}
		value, err := pgvalue.Decode(st.paramOID(i), raw, binary[i])
		switch {
		case err != nil && binary[i]:
			return failure(badBinary, "parameter $%d %v", i+1, err)
		case err != nil:
			return failure(badText, "parameter $%d %v", i+1, err)
		}
		params[i].Value = &value
	}
	if err := query.CheckSize(st.text, params); err != nil {
		return err
	}
	if _, err = c.open(msg.DestinationPortal, st, params, msg.ResultFormatCodes); err == nil {
		c.wire.send(&pgproto3.BindComplete{})
	}
	return err
}
