package pgwire

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edged/edged/internal/api"
)

// explained is the source of a query's plan.
type explained struct{ analyze, verbose, json bool }

func (p *parser) explain() *statement {
	var e explained
	on := func() bool { return p.takeAny("true", "on", "1") != "" || p.takeAny("false", "off", "0") == "" }
	option := func() bool {
		switch p.takeAny("analyze", "analyse", "verbose", "format json", "format text", "costs", "timing", "summary", "buffers") {
		case "":
			return false
		case "analyze", "analyse":
			e.analyze = on()
		case "verbose":
			e.verbose = on()
		case "format json":
			e.json = true
		default:
			on()
		}
		return true
	}
	// A bracket may also open the query.
	if before := p.tokens; p.take("(") && option() {
		for p.take(",") {
			if !option() {
				p.fail()
			}
		}
		if !p.take(")") {
			p.fail()
		}
	} else {
		p.tokens = before
		e.analyze, e.verbose = p.takeAny("analyze", "analyse") != "", p.take("verbose")
	}
	st := p.query()
	st.source, st.tag = e, "EXPLAIN"
	return st
}

func (e explained) columns() []api.Column {
	if e.json {
		return []api.Column{{Name: "QUERY PLAN", Type: "JSON"}}
	}
	return textColumns("QUERY PLAN")
}

func (e explained) describe(ctx context.Context, c *conn, req api.DescribeRequest) (api.Description, error) {
	req.ParamsOnly = true
	d, err := c.session.Describe(ctx, req)
	d.Columns = e.columns()
	return d, err
}

// query gives no more lines once the node is lowered, however long a portal has held them.
func (e explained) query(ctx context.Context, c *conn, req api.QueryRequest, out api.Rows) error {
	return c.session.Do(ctx, func(ctx context.Context) error { return e.answer(ctx, c, req, out) })
}

func (e explained) answer(ctx context.Context, c *conn, req api.QueryRequest, out api.Rows) error {
	plan, err := c.session.Explain(ctx, api.ExplainRequest{QueryRequest: req, Analyze: e.analyze})
	if err != nil {
		return err
	}
	lines := e.lines(plan)
	if e.json {
		doc, err := json.MarshalIndent(plan, "", "  ")
		if err != nil {
			return err
		}
		lines = []string{string(doc)}
	}
	if err := out.Head(api.Head{Columns: e.columns(), Warnings: plan.Warnings}); err != nil {
		return err
	}
	for _, line := range lines {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := out.Row([]*string{&line}); err != nil {
			return err
		}
	}
	return nil
}

// lines has a paragraph for each fragment, in the order in which they run.
func (e explained) lines(plan api.Plan) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, f := range plan.Fragments {
		add("Fragment %d at %s, labelled %v", f.ID, f.Site, f.Label)
		if len(f.Inputs) > 0 {
			add("  Inputs: %s", strings.Trim(fmt.Sprint(f.Inputs), "[]"))
		}
		if len(f.Steps) > 0 {
			add("  Steps: %s", strings.Join(f.Steps, "; "))
		}
		add("  Estimated: rows=%.0f bytes=%.0f ready=%.1f ms", f.Estimated.Rows, f.Estimated.Bytes, f.Estimated.ReadyMS)
		if m := f.Measured; m != nil {
			add("  Measured: rows=%.0f bytes=%.0f ready=%.1f ms", m.Rows, m.Bytes, m.ReadyMS)
		}
		for _, r := range f.RuledOut {
			add("  Ruled out: %s %s", r.Site, r.Why)
		}
		if e.verbose {
			add("  SQL: %s", f.SQL)
		}
	}
	add("Estimated time: %.1f ms", plan.EstimatedMS)
	if plan.MeasuredMS != nil {
		add("Measured time: %.1f ms", *plan.MeasuredMS)
	}
	return lines
}
