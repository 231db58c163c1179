package sink

import (
	"slices"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
)

// gate is what the sinks of standing queries share: they encode results, and take them through the door.
// The pass and the encoder are made at the first result, since most queries are idle and a pass needs a signature.
type gate struct {
	door    *exchange.Door
	columns []catalog.Column
	pass    exchange.Pass
	issued  bool
	json    *JSON
}

func (g *gate) setColumns(columns []catalog.Column) {
	if !slices.Equal(g.columns, columns) {
		g.columns, g.json = columns, nil
	}
}

func (g *gate) encoder() *JSON {
	if g.json == nil {
		shown := make([]render.Column, len(g.columns))
		for i, c := range g.columns {
			shown[i] = render.Column{Name: c.Name, Kind: render.KindOf(c.Type)}
		}
		g.json = NewJSON(shown)
	}
	return g.json
}

// write calls put once the door has let so many results and bytes go to an outlet.
func (g *gate) write(to exchange.Outlet, p exchange.Provenance, rows, bytes int, put func() error) error {
	if !g.issued {
		g.pass, g.issued = g.door.Issue(), true
	}
	return g.door.Write(g.pass, to, p, int64(rows), int64(bytes), put)
}
