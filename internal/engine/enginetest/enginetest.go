// Package enginetest opens engines for tests, and prints their answers.
package enginetest

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/engine"
)

// Open returns an engine with a limit of memory, which closes with the test.
func Open(t testing.TB, memory uint64) *engine.Engine {
	t.Helper()
	e, err := engine.Open(engine.Options{Scratch: filepath.Join(t.TempDir(), "scratch"), Memory: memory, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// Evaluator returns one with no engine, which closes with the test.
func Evaluator(t testing.TB) *engine.Evaluator {
	e := engine.NewEvaluator(64 << 20)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// Text returns a query's answer, with commas between values and bars between rows.
func Text(t testing.TB, e *engine.Engine, sql string, inputs ...engine.Input) string {
	t.Helper()
	piece, err := e.Make(t.Context(), engine.Fragment{SQL: sql, Inputs: inputs, Clock: e.Now(), Encoding: engine.TextZstd})
	must(t, err)
	defer piece.Data.Close()
	var rows []string
	must(t, piece.ReadText(func(row []*string) error {
		var cells []string
		for _, cell := range row {
			if cell == nil {
				cell = new("NULL")
			}
			cells = append(cells, *cell)
		}
		rows = append(rows, strings.Join(cells, ","))
		return nil
	}))
	return strings.Join(rows, "|")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
