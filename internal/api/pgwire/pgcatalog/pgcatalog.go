// Package pgcatalog answers queries of pg_catalog and information_schema.
//
// They run in a sealed DuckDB that holds views of the cluster's schema, and no row of
// any table. It starts at the first such query, and stops when none has come for a while.
package pgcatalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// queryTimeout bounds a query, since the others wait for it.
	queryTimeout = 10 * time.Second
	idleTimeout  = time.Minute

	pgSchema, infoSchema = "pg", "info"
)

//go:embed catalog.sql
var setup string

func defined(pattern string) (names []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(setup, -1) {
		names = append(names, m[1])
	}
	return names
}

var (
	relations = map[string][]string{pgSchema: defined(`CREATE \w+ pg\.(\w+)`), infoSchema: defined(`CREATE \w+ info\.(\w+)`)}
	functions = append(defined(`CREATE MACRO "?(\w+)`), "current_setting")
	// keywords are the functions that take no brackets.
	keywords = defined(`CREATE MACRO "(\w+)"`)
)

// Suggests reports whether a token, given the next, may make its query one for the catalog.
func Suggests(token, next string) bool {
	name := sqltree.Fold(strings.Trim(token, `"`))
	return next == "." && schemas[name] != "" || next == "(" && slices.Contains(functions, name) ||
		slices.Contains(keywords, name) || strings.HasPrefix(name, "pg_") && slices.Contains(relations[pgSchema], name)
}

// ErrNotCatalog is the answer to a query that is for the cluster after all.
var ErrNotCatalog = errors.New("the query does not read the catalog")

// Catalog runs one query at a time. It is safe for concurrent use.
type Catalog struct {
	// lock guards the rest. It is a channel, so that a cancelled query can stop waiting for it.
	lock   chan struct{}
	sealed *engine.Sealed
	// loaded has the JSON with which each given table was last filled.
	loaded map[string]string
	idle   *time.Timer
}

// New returns a catalog that holds nothing until it is asked.
func New() *Catalog {
	c := &Catalog{lock: make(chan struct{}, 1)}
	c.idle = time.AfterFunc(idleTimeout, c.Unload)
	c.idle.Stop()
	return c
}

// Unload frees all that the catalog holds, once its query has ended.
func (c *Catalog) Unload() {
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	c.idle.Stop()
	if c.sealed != nil {
		c.sealed.Close()
		c.sealed = nil
	}
}

// Answer is a description, and the rows if they were wanted.
type Answer struct {
	api.Description
	Rows [][]*string
}

// Size returns about the bytes that the rows take.
func (a Answer) Size() (bytes int64) {
	for _, row := range a.Rows {
		for _, value := range row {
			bytes += 24
			if value != nil {
				bytes += int64(len(*value))
			}
		}
	}
	return bytes
}

var errSlow = fault.New(fault.Invalid, "the query is too large for the catalog, which gives each %v", queryTimeout)

// Ask describes a query and, if run is set, answers it.
func (c *Catalog) Ask(ctx context.Context, facts Facts, req api.QueryRequest, run bool) (a Answer, err error) {
	if !engine.Available {
		return a, ErrNotCatalog
	}
	select {
	case c.lock <- struct{}{}:
	case <-ctx.Done():
		return a, context.Cause(ctx)
	}
	defer func() { <-c.lock }()
	defer c.idle.Reset(idleTimeout)
	if err := c.load(facts); err != nil {
		return a, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, errSlow)
	defer cancel()
	a, err = c.ask(ctx, req, run)
	if ctx.Err() != nil {
		return a, context.Cause(ctx)
	}
	if p, ok := errors.AsType[*sqltree.Problem](err); ok {
		cause, remedy, _ := strings.Cut(p.Message, "\n")
		return a, &fault.Error{Kind: fault.Invalid, Cause: cause, Remedy: remedy}
	}
	return a, err
}

func (c *Catalog) load(facts Facts) (err error) {
	if c.sealed == nil {
		c.sealed, err = engine.OpenSealed(setup)
		if err != nil {
			return err
		}
		c.loaded = map[string]string{}
	}
	tables, columns := facts.tableRows()
	return errors.Join(fill(c, "types", typeRows()), fill(c, "tables", tables), fill(c, "columns", columns), fill(c, "settings", facts.settingRows()))
}

// fill replaces the rows of a given table, unless they are the same.
func fill[Row any](c *Catalog, table string, rows []Row) error {
	doc, err := json.Marshal(rows)
	if err != nil || c.loaded[table] == string(doc) {
		return err
	}
	// The empty row of the table lends its type to the JSON.
	err = c.sealed.Load(fmt.Sprintf(`CREATE OR REPLACE TABLE given.%[1]s AS
		SELECT unnest(cast_to_type(CAST(? AS JSON), (SELECT list(r) FROM given.%[1]s r WHERE false)), max_depth := 2)`, table), string(doc))
	if err == nil {
		c.loaded[table] = string(doc)
	}
	return err
}

func (c *Catalog) ask(ctx context.Context, req api.QueryRequest, run bool) (a Answer, err error) {
	tree, err := c.sealed.Parse(ctx, req.SQL)
	if err != nil {
		return a, ErrNotCatalog // the node words that better
	}
	tree, err = rewrite(tree, req.SQL)
	if err == nil {
		err = sqltree.GuardTemplate(tree)
	}
	if err == nil {
		err = sqlparam.Check(req.Params)
	}
	if err != nil {
		return a, err
	}
	dialect := c.sealed.Dialect(ctx)
	params := sqlparam.Infer(tree, req.Params, func(probe *sqltree.Node) (*sqltree.Node, error) {
		printed, err := dialect.Print(probe)
		if err != nil {
			return nil, err
		}
		return dialect.Plan(printed[0])
	})
	var text string
	describe := func(params []api.Param) (columns []catalog.Column, err error) {
		filled, err := sqlparam.Fill(tree, params, dialect)
		if err == nil {
			columns, text, err = c.sealed.Describe(ctx, filled)
		}
		return columns, err
	}
	var columns []catalog.Column
	if !run {
		columns, err = sqlparam.Try(params, describe)
	} else {
		columns, err = describe(params)
	}
	if run && err == nil {
		a.Rows, err = c.sealed.Rows(ctx, text, columns, req.Zone)
	}
	a.Params = sqlparam.Types(params)
	for _, column := range columns {
		a.Columns = append(a.Columns, api.Column{Name: column.Name, Type: column.Type})
	}
	return a, err
}
