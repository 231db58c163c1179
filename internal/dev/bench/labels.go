//go:build cgo && linux

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/bench/report"
)

const (
	// Every site has this level and tag, so the labels forbid nothing.
	siteLevel = 2
	siteTag   = "bench"
	// labelRounds is how often the labels go on and off, so that neither side is favoured by what the daemons learn.
	labelRounds = 4
)

// measureLabels runs the queries with a label on every column, and with none, by turns.
func (t trial) measureLabels(ctx context.Context, client *api.Client) ([]report.System, error) {
	systems := []report.System{{Name: report.Labelled, Results: map[int]report.Result{}}, {Name: report.Unlabelled, Results: map[int]report.Result{}}}
	ask := t.askEdged(client, report.Edged)
	for round := range 2 * labelRounds {
		system := systems[round%2]
		if err := t.setLabels(ctx, client, system.Name == report.Labelled); err != nil {
			return nil, err
		}
		first := map[int]report.Result{}
		if err := t.warmUp(ctx, ask, first); err != nil {
			return nil, err
		}
		for _, q := range t.queries {
			result, err := t.best(ctx, ask, q)
			if err != nil {
				return nil, err
			}
			t.progress(system.Name, q, result)
			result.FirstMS = first[q.Number].MS
			if old, ok := system.Results[q.Number]; ok {
				firstMS := min(old.FirstMS, result.FirstMS)
				if old.Failure != "" || result.Failure == "" && old.MS < result.MS {
					result = old
				}
				result.FirstMS = firstMS
			}
			system.Results[q.Number] = result
		}
	}
	return systems, nil
}

// labelsHeading starts the part of a config that has the labels.
const labelsHeading = "\n# labels\n"

// setLabels reloads every site, and returns once the client has all their tables as they then are.
func (t trial) setLabels(ctx context.Context, client *api.Client, on bool) error {
	for _, s := range sites {
		path := filepath.Join(t.cluster.Dir(s.String()), config.FileName)
		old, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text, _, _ := strings.Cut(string(old), labelsHeading)
		text += labelsHeading
		for _, shard := range t.layout.shards[s] {
			columns, err := t.data.Columns(ctx, shard.Table)
			if err != nil {
				return err
			}
			for column := range strings.SplitSeq(columns, ", ") {
				if name, _, _ := strings.Cut(column, " "); on {
					text += fmt.Sprintf("[tables.%s.columns.%s]\nlevel = %d\nallow = [\"tag:%s\"]\n", shard.Table, name, siteLevel, siteTag)
				}
			}
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		if err := t.cluster.Reload(s.String()); err != nil {
			return err
		}
	}
	for {
		tables, err := client.Tables(ctx)
		if err != nil || !slices.ContainsFunc(tables, func(t api.Table) bool {
			return slices.ContainsFunc(t.Shards, func(s api.Shard) bool { return (s.Columns[0].Label.Level > 0) != on })
		}) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
