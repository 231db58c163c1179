package output

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

func outputText(o api.Output) string {
	rows := scaled(o.Rows, "", "k", "M", "G") + " rows"
	if o.Rows == 1 {
		rows = "1 row"
	}
	return fmt.Sprintf("%s, %s, ready at %s", rows, scaled(o.Bytes, " B", " kB", " MB", " GB"), Milliseconds(o.ReadyMS))
}

func stepsText(f api.Fragment) string {
	if len(f.Steps) == 0 {
		return "select"
	}
	return strings.Join(f.Steps, " → ")
}

// fragmentDetails returns the lines that describe a fragment, below its site and steps.
func fragmentDetails(plan api.Plan, f api.Fragment) (lines []string) {
	if !plan.Continuous || f.Estimated != (api.Output{}) {
		lines = append(lines, "estimated "+outputText(f.Estimated))
	}
	if f.Measured != nil {
		lines = append(lines, "measured  "+outputText(*f.Measured))
	}
	for _, d := range f.Detours {
		lines = append(lines, fmt.Sprintf("sent      to %s through %s", d.To, d.Via))
	}
	if hasLabels(plan) {
		lines = append(lines, "label     "+f.Label.String())
	}
	// Sites that fall short in the same way share a line.
	var reasons []string
	sites := map[string][]string{}
	for _, r := range f.RuledOut {
		if sites[r.Why] == nil {
			reasons = append(reasons, r.Why)
		}
		sites[r.Why] = append(sites[r.Why], r.Site)
	}
	for _, why := range reasons {
		lines = append(lines, fmt.Sprintf("ruled out %s: %s", strings.Join(sites[why], ", "), why))
	}
	return lines
}

// hasLabels reports whether any of the plan's data is labelled. Whoever sets no label meets none.
func hasLabels(plan api.Plan) bool {
	return slices.ContainsFunc(plan.Fragments, func(f api.Fragment) bool { return f.Label.Level > 0 || len(f.Label.Allow) > 0 })
}

func planSummary(plan api.Plan) string {
	sites := map[string]bool{}
	for _, f := range plan.Fragments {
		sites[f.Site] = true
	}
	text := "Estimated " + Milliseconds(plan.EstimatedMS)
	if plan.Continuous {
		text = "Continuous"
	}
	if plan.MeasuredMS != nil {
		text += ", measured " + Milliseconds(*plan.MeasuredMS)
	}
	text += fmt.Sprintf(". Fragments: %d. Sites: %d.", len(plan.Fragments), len(sites))
	if !plan.Exact {
		text += " There were too many plans to try them all."
	}
	return text
}

// PlanTree prints each fragment above those that it reads.
func PlanTree(w io.Writer, plan api.Plan) error {
	var b strings.Builder
	shown := map[int]bool{}
	var visit func(f api.Fragment, branch, indent string)
	visit = func(f api.Fragment, branch, indent string) {
		if shown[f.ID] {
			fmt.Fprintf(&b, "%s#%d at %s, as above\n", branch, f.ID, f.Site)
			return
		}
		shown[f.ID] = true
		fmt.Fprintf(&b, "%s#%d at %s: %s\n", branch, f.ID, f.Site, render.Printable(stepsText(f)))
		stem := "   "
		if len(f.Inputs) > 0 {
			stem = "│  "
		}
		for _, line := range fragmentDetails(plan, f) {
			fmt.Fprintf(&b, "%s%s%s\n", indent, stem, render.Printable(line))
		}
		for i, id := range f.Inputs {
			if i < len(f.Inputs)-1 {
				visit(plan.Fragments[id-1], indent+"├─ ", indent+"│  ")
			} else {
				visit(plan.Fragments[id-1], indent+"└─ ", indent+"   ")
			}
		}
	}
	visit(plan.Fragments[len(plan.Fragments)-1], "", "")
	_, err := fmt.Fprintln(w, b.String()+planSummary(plan))
	return err
}

// dotText returns lines as a Graphviz string, each set to the left.
func dotText(lines ...string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace(render.Printable(line)) + `\l`)
	}
	return `"` + b.String() + `"`
}

// PlanDot prints the plan for Graphviz, with a box around each site's fragments.
func PlanDot(w io.Writer, plan api.Plan) error {
	var b strings.Builder
	fmt.Fprintf(&b, "digraph plan {\n  rankdir=BT; label=%s; node [shape=box];\n", dotText(planSummary(plan)))
	for _, f := range plan.Fragments {
		text := dotText(append([]string{fmt.Sprintf("#%d %s", f.ID, stepsText(f))}, fragmentDetails(plan, f)...)...)
		fmt.Fprintf(&b, "  subgraph %q { label=%s; f%d [label=%s]; }\n", "cluster_"+f.Site, dotText(f.Site), f.ID, text)
		for _, id := range f.Inputs {
			fmt.Fprintf(&b, "  f%d -> f%d;\n", id, f.ID)
		}
	}
	_, err := fmt.Fprintln(w, b.String()+"}")
	return err
}

// PlanRows prints a row for each fragment.
func PlanRows(w io.Writer, format render.Format, plan api.Plan) error {
	columns := []render.Column{{Name: "id", Kind: render.Number}, {Name: "site"}, {Name: "steps"}, {Name: "inputs"}, {Name: "label"}}
	for _, name := range []string{"rows", "bytes", "ready_ms", "measured_rows", "measured_bytes", "measured_ready_ms"} {
		columns = append(columns, render.Column{Name: name, Kind: render.Number})
	}
	columns = append(columns, render.Column{Name: "ruled_out", Kind: render.RawJSON})
	cells := func(o *api.Output) render.Row {
		if o == nil {
			return render.Row{nil, nil, nil}
		}
		number := func(f float64) *string { return new(strconv.FormatFloat(f, 'f', -1, 64)) }
		return render.Row{number(o.Rows), number(o.Bytes), number(o.ReadyMS)}
	}
	var rows []render.Row
	for _, f := range plan.Fragments {
		var ruledOut []string
		for _, r := range f.RuledOut {
			ruledOut = append(ruledOut, r.Site)
		}
		rows = append(rows, slices.Concat(
			render.Row{IntCell(f.ID), &f.Site, new(stepsText(f)), new(strings.Trim(fmt.Sprint(f.Inputs), "[]")), new(f.Label.String())},
			cells(&f.Estimated), cells(f.Measured), render.Row{ListCell(format, ruledOut)}))
	}
	return render.All(w, format, columns, rows)
}
