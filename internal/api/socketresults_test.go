package api

import (
	"bufio"
	"errors"
	"io"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
)

// transcript notes all that a watch gives.
type transcript []any

func (t *transcript) note(what any) error     { *t = append(*t, what); return nil }
func (t *transcript) Head(head Head) error    { return t.note(len(head.Columns)) }
func (t *transcript) Row(row []*string) error { return t.note(row) }
func (t *transcript) Warn(warning string)     { _ = t.note(warning) }
func (t *transcript) Flush() error            { return t.note("flush") }

func (t *transcript) Result(r plan.Result) error {
	r.Row = cloneRow(r.Row)
	return t.note(r)
}

func TestResultsCrossTheSocketWhole(t *testing.T) {
	revised := &plan.Group{ID: 7, Revision: 2, Partial: []string{"lab"}}
	results := []plan.Result{
		{Row: plan.Row{new(""), nil}},
		{Row: plan.Row{new("a\n\xff"), new(strings.Repeat("x", 2*blockBytes))}, Group: revised},
		{Row: plan.Row{nil, new("after a full block")}, Group: revised},
		{Group: &plan.Group{ID: 8, Revision: 1, Bounds: []plan.Field{{Name: "window_end", Type: "TIMESTAMP", Value: new("noon")}}}},
		{Row: plan.Row{new("plain"), new("again")}},
	}
	watch := func(to Results) {
		out := output{to}
		out.Warn("early")
		if out.Head(make([]catalog.Column, 2)) != nil || out.Results(results) != nil {
			t.Fatal("cannot give results")
		}
	}
	var want, got transcript
	watch(&want)
	sent := httptest.NewRecorder()
	watch(&resultWriter{lineWriter: newLineWriter(sent)})
	if err := readWatch(sent.Body, &got); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %.200v and %v", got, err)
	}
}

func readWatch(from io.Reader, out Results) error {
	lines, reader := bufio.NewReader(from), resultReader{out: out}
	for {
		l, err := readLine(lines, nil)
		if err == nil {
			err = reader.take(l)
		}
		if err != nil {
			return err
		}
	}
}

func FuzzBlocksOfResults(f *testing.F) {
	f.Add([]byte{plainRow, 2, 'a', 0, newGroup, 2, 0x80, retraction, markedRow, 0, 0})
	f.Fuzz(func(t *testing.T, block []byte) {
		var got transcript
		reader := resultReader{out: &got, columns: 2}
		_ = reader.giveBlock(string(block)) // it may fail, but not panic
		for _, r := range got {
			if r := r.(plan.Result); len(r.Row) != 2 && (r.Row != nil || r.Group == nil) {
				t.Errorf("got %v", r)
			}
		}
	})
}
