package bind

import (
	"slices"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// WithParams is [Query] for one that may have parameters. Their values become constants in the tree.
func WithParams(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node, params []sqlparam.Param) (*sqltree.Node, []catalog.Column, error) {
	if len(params) == 0 {
		return Query(stubs, tables, text, tree)
	}
	if err := sqlparam.CheckUsed(tree, params); err != nil {
		return nil, nil, err
	}
	filled, err := sqlparam.Fill(tree, inferTypes(stubs, tables, tree, params), stubs)
	if err != nil {
		return nil, nil, err
	}
	return Query(stubs, tables, "", filled)
}

// Describe finds the types of a query's parameters, which need no values, and if asked its columns.
func Describe(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node, params []sqlparam.Param, columns bool) (query.Description, error) {
	// An unknown table would leave every type to be guessed. To ask for the columns reports it.
	if _, err := resolve.Query(tree, tables, stubs); err != nil {
		columns = true
	}
	params = inferTypes(stubs, tables, tree, params)
	d := query.Description{Params: slices.Clip(sqlparam.Types(params))}
	if !columns {
		return d, nil
	}
	var err error
	d.Columns, err = sqlparam.Try(params, func(samples []sqlparam.Param) ([]catalog.Column, error) {
		_, found, err := WithParams(stubs, tables, text, tree, samples)
		return found, err
	})
	return d, err
}

// inferTypes returns the parameters, each with a type.
func inferTypes(stubs engine.Stubs, tables catalog.Catalog, tree *sqltree.Node, params []sqlparam.Param) []sqlparam.Param {
	return sqlparam.Infer(tree, params, func(probe *sqltree.Node) (*sqltree.Node, error) {
		resolved, err := resolve.Query(probe, tables, stubs)
		if err != nil {
			return nil, err
		}
		exposed, err := resolve.Expose(resolved, tables, stubs)
		if err != nil {
			return nil, err
		}
		printed, err := stubs.Print(exposed)
		if err != nil {
			return nil, err
		}
		return stubs.Plan(printed[0])
	})
}
