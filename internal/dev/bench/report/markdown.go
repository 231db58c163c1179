package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Markdown returns the run's tables, and its verdicts on the targets.
func (r Run) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %v\n\nMeasured on %s (%s).", r.Setup, r.Started.Format(time.DateOnly), r.Machine)
	if r.MemoryLimit != "" {
		fmt.Fprintf(&b, " edged has `memory_limit = %q`.", r.MemoryLimit)
	}
	for _, s := range r.Systems {
		if s.Name == Edged || s.Name == Postgres {
			fmt.Fprintf(&b, " %s is %s.", s.Name, s.Version)
		}
		if !s.Saved.IsZero() {
			fmt.Fprintf(&b, " **Its figures are from a saved run of %s, not from this one.**", s.Saved.Format(time.DateTime))
		}
	}
	b.WriteString("\n\n" + grid(r.figures()))
	if slices.ContainsFunc(r.Systems, func(s System) bool { return r.overall(s).TimedOut }) {
		b.WriteString("\n≥ marks a query that was stopped at the time limit, and what is computed from it.\n")
	}
	if edged, ok := r.system(Edged); ok {
		var peaks []string
		for _, site := range slices.Sorted(maps.Keys(edged.PeakRSS)) {
			peaks = append(peaks, fmt.Sprintf("%s %d", site, edged.PeakRSS[site]>>20))
		}
		fmt.Fprintf(&b, "\nPeak RSS of edged, MiB: %s.\n", strings.Join(peaks, ", "))
		if r.Slowdown != nil {
			fmt.Fprintf(&b, "\nAfter the link %s drops to a tenth of its rate:\n\n%s", r.Slowdown.Link, grid(r.Slowdown.figures(edged)))
		}
	}
	var verdicts []string
	for _, t := range r.targets() {
		verdict := "**Missed**"
		if t.holds {
			verdict = "Met"
		}
		verdicts = append(verdicts, fmt.Sprintf("- %s: %s (%s).\n", verdict, t.claim, t.figure))
	}
	for _, failure := range r.Failures() {
		verdicts = append(verdicts, "- **Failed**: "+strings.ReplaceAll(failure, "\n", " ")+"\n")
	}
	if len(verdicts) > 0 {
		b.WriteString("\n" + strings.Join(verdicts, ""))
	}
	return b.String()
}

func (s System) title() string {
	if s.Saved.IsZero() {
		return s.Name
	}
	return s.Name + " (saved)"
}

// figures returns the main table, with its head first.
func (r Run) figures() [][]string {
	rows := [][]string{{"Query"}}
	for _, q := range r.Queries {
		rows = append(rows, []string{fmt.Sprint(q)})
	}
	rows = append(rows, []string{"Geometric mean; kB in all"})
	column := func(head string, cell func(row int) string) {
		rows[0] = append(rows[0], head)
		for i := range rows[1:] {
			rows[i+1] = append(rows[i+1], cell(i))
		}
	}
	results := map[string][]Result{}
	for _, s := range r.Systems {
		var list []Result
		for _, q := range r.Queries {
			list = append(list, s.Results[q])
		}
		list = append(list, r.overall(s))
		results[s.Name] = list
		column(s.title()+", ms", func(i int) string { return list[i].Time() })
		column("kB", func(i int) string { return list[i].cell(Kilobytes(list[i].Bytes())) })
	}
	ours, theirs := results[Edged], results[Postgres]
	if ours != nil && theirs != nil {
		column("Faster", func(i int) string { return speedup(ours[i], theirs[i]) })
		column("Less traffic", func(i int) string { return trafficRatio(ours[i], theirs[i]) })
	}
	if ours != nil && ours[len(r.Queries)].FirstMS > 0 {
		column("edged's first run, ms", func(i int) string { return whole(ours[i].FirstMS) })
	}
	column("Floor, ms", func(i int) string {
		if i == len(r.Queries) {
			return whole(r.overallFloor())
		}
		return whole(r.FloorMS[r.Queries[i]])
	})
	if theirs != nil {
		column("Best tuning", func(i int) string { return theirs[i].Tuning })
	}
	return rows
}

func (s Slowdown) figures(before System) [][]string {
	rows := [][]string{{"Step", "Query", "ms", "kB on the link", "Before: ms", "kB on the link"}}
	for i, step := range s.Steps {
		was := before.Results[step.Query]
		rows = append(rows, []string{fmt.Sprint(i + 1), fmt.Sprint(step.Query),
			step.Time(), step.cell(Kilobytes(step.Links[s.Link])), was.Time(), was.cell(Kilobytes(was.Links[s.Link]))})
	}
	return rows
}

// Time prints the result's milliseconds.
func (r Result) Time() string { return r.cell(whole(r.MS)) }

// Kilobytes prints bytes in thousands.
func Kilobytes(bytes int64) string {
	if bytes < 9950 {
		return fmt.Sprintf("%.1f", float64(bytes)/1000)
	}
	return whole(float64(bytes) / 1000)
}

// whole rounds a number that is not negative, and groups its digits.
func whole(n float64) string {
	text := fmt.Sprintf("%.0f", n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// grid pads a table's cells, so that it reads as well in a terminal as when rendered.
func grid(rows [][]string) string {
	widths, rule := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]), 3)
		}
		rule[i] = strings.Repeat("-", widths[i]-1) + ":"
	}
	var b strings.Builder
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}
