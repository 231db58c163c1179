//go:build cgo

package agent

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/privacy"
)

func ask(t *testing.T, n *Node, query string, params ...string) *Answer {
	t.Helper()
	answer, err := n.Query(t.Context(), query, params...)
	must(t, err)
	t.Cleanup(answer.Close)
	return answer
}

// drain returns how many rows are left, and the error that ends them.
func drain(answer *Answer) (rows int, err error) {
	for _, err := range answer.Rows() {
		if err != nil {
			return rows, err
		}
		rows++
	}
	return rows, nil
}

func TestAnAnswerHasTypesAndTellsNullFromEmpty(t *testing.T) {
	answer := ask(t, startFirst(t), "SELECT 1.50 AS a, '' AS b, NULL::DATE AS c FROM range(20) WHERE range = $1 AND $2 <> 'x'", "7", "x' --")
	if want := []Column{{"a", "DECIMAL(3,2)"}, {"b", "VARCHAR"}, {"c", "DATE"}}; !slices.Equal(answer.Columns, want) {
		t.Errorf("got %v", answer.Columns)
	}
	var rows [][]sql.NullString
	for row, err := range answer.Rows() {
		must(t, err)
		rows = append(rows, row)
	}
	if want := [][]sql.NullString{{{String: "1.50", Valid: true}, {Valid: true}, {}}}; !slices.EqualFunc(rows, want, slices.Equal) {
		t.Errorf("got %v", rows)
	}
}

func TestAnAnswerThatIsCutShortSaysSo(t *testing.T) {
	const many = "SELECT i, md5(i::VARCHAR) FROM range(100000) r(i)"
	n := startFirst(t)
	whole, closed, stopped := ask(t, n, many), ask(t, n, many), ask(t, n, many)
	for _, err := range whole.Rows() {
		must(t, err)
		break
	}
	if rows, err := drain(whole); rows != 99_999 || err != nil {
		t.Errorf("after the first row: %d rows, %v", rows, err)
	}
	closed.Close()
	if rows, err := drain(closed); rows != 0 || err == nil {
		t.Errorf("after Close: %d rows, %v", rows, err)
	}
	must(t, n.Close())
	if rows, err := drain(stopped); err == nil {
		t.Errorf("after the node stopped: %d rows and no error", rows)
	}
	if _, err := n.Query(t.Context(), "SELECT 1"); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a stopped node: %v", err)
	}
}

func TestAnErrorIsOfOneKind(t *testing.T) {
	_, err := startFirst(t).Query(t.Context(), "FROM nowhere")
	if !errors.Is(err, ErrInvalid) || errors.Is(err, ErrRefused) || errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestPublishNamesABadLineAndKeepsTheRest(t *testing.T) {
	dir := configure(t, t.TempDir(), "streams.air.schema = { pm25 = 'DOUBLE' }")
	must(t, Init(dir, privacy.Member{Name: "roof"}))
	n := start(t, dir)
	stored, err := n.Publish(t.Context(), "air", strings.NewReader("{\"pm25\": 1}\nnonsense\n{\"pm25\": 2}\n"))
	wantError(t, err, "skipped 1 of 3 lines; line 2")
	if stored != 2 {
		t.Errorf("stored %d", stored)
	}
	if rows, err := drain(ask(t, n, "FROM air")); rows != 2 || err != nil {
		t.Errorf("got %d rows, %v", rows, err)
	}
	_, err = n.Publish(t.Context(), "water", strings.NewReader("{}"))
	wantError(t, err, "water")
}
