//go:build cgo

package drive

import (
	"context"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/oracle"
)

// Rows asks a node, and returns all the rows in the form that the oracle gives.
func Rows(ctx context.Context, client *api.Client, req api.QueryRequest) ([][]string, error) {
	var answer collector
	err := client.Query(ctx, req, &answer)
	return answer.Rows, err
}

type collector struct{ oracle.Answer }

func (*collector) Head(api.Head) error { return nil }

func (c *collector) Row(row []*string) error {
	c.Add(row)
	return nil
}
