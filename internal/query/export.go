package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/sqltree"
)

// export turns an answer that arrived as a piece into a Parquet file with the query's own names and types.
func (s *Service) export(ctx context.Context, p *plan, out *outcome) error {
	piece := *out.rows
	defer piece.Data.Close()
	piece.Columns = slices.Clone(piece.Columns)
	var list []string
	for i, c := range p.columns {
		piece.Columns[i].Name = fmt.Sprint("c", i)
		list = append(list, fmt.Sprintf("c%d AS %s", i, sqltree.Ident(c.Name)))
	}
	file, err := s.engine.Make(ctx, engine.Fragment{
		SQL: "SELECT " + strings.Join(list, ", ") + " FROM answer", Inputs: []engine.Input{piece.Input("answer")},
		Clock: s.clock(p), Encoding: engine.Export, Long: true,
	})
	out.rows = file
	return err
}
