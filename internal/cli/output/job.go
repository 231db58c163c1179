package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/job"
)

// JobSummary gives a job's state and progress in a sentence.
func JobSummary(s job.Status) string {
	verb := "is"
	if s.State == job.Failed {
		verb = "has"
	}
	text := fmt.Sprintf("Job %s %s %s: %s", s.ID, verb, s.State, unitsText(s))
	if s.Elapsed >= 50*time.Millisecond {
		text += " in " + roughly(s.Elapsed)
	}
	return text + ", in " + s.Output + "."
}

// unitsText names the gather step apart, since a status counts it as a unit, though it may be no node's run.
func unitsText(s job.Status) string {
	units := s.Units - s.Gathers
	text := fmt.Sprintf("%d of %d units", min(s.Done, units), units)
	if s.Earlier > 0 {
		text += fmt.Sprintf(" (%d from before)", s.Earlier)
	}
	switch {
	case s.Gathers == 0:
		return text
	case s.Done == s.Units:
		return text + " and the gather step"
	}
	return text + " but not the gather step"
}

// failureText has the last lines of the unit's standard error beneath it.
func failureText(f job.Failure) string {
	const shownLines = 8
	text := fmt.Sprintf("unit %s failed", render.Printable(f.Unit))
	if f.Node != "" {
		text += fmt.Sprintf(" in %s on %s", f.Stage, f.Node)
	}
	text += ": " + f.Why
	if lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(f.Stderr, "\r\n", "\n")), "\n"); lines[0] != "" {
		text += "\n    " + strings.Join(lines[max(len(lines)-shownLines, 0):], "\n    ")
	}
	return text
}

var shareColumns = []render.Column{
	{Name: "node"}, {Name: "runs", Kind: render.Number}, {Name: "failures", Kind: render.Number}, {Name: "busy_seconds", Kind: render.Number},
	{Name: "bytes_in", Kind: render.Number}, {Name: "bytes_out", Kind: render.Number}, {Name: "left"},
}

func printShares(w io.Writer, format render.Format, s job.Status) error {
	rows := make([]render.Row, len(s.Nodes))
	for i, n := range s.Nodes {
		rows[i] = render.Row{&n.Node, IntCell(n.Runs), IntCell(n.Failures), secondsCell(n.Busy), IntCell(n.In), IntCell(n.Out), &n.Left}
	}
	return render.All(w, format, shareColumns, rows)
}

// JobStatus prints a job's progress, its failed units and each node's part.
func JobStatus(w io.Writer, format render.Format, s job.Status) error {
	if format != render.Table {
		nodes, _ := json.Marshal(append([]job.Share{}, s.Nodes...)) // plain values always encode
		failures, _ := json.Marshal(append([]job.Failure{}, s.Failures...))
		columns := slices.Concat(jobColumns, []render.Column{{Name: "nodes", Kind: render.RawJSON}, {Name: "failures", Kind: render.RawJSON}})
		return render.All(w, format, columns, []render.Row{append(jobRow(format, s), new(string(nodes)), new(string(failures)))})
	}
	Tell(w, "%s", JobSummary(s))
	for _, f := range s.Failures {
		Tell(w, "%s", failureText(f))
	}
	if s.Problem != nil && s.State != job.Cancelled {
		Tell(w, "It stopped because %v", s.Problem)
	}
	return printShares(w, format, s)
}

var choiceColumns = []render.Column{
	{Name: "stage"}, {Name: "node"}, {Name: "verdict"}, {Name: "gain", Kind: render.Number}, {Name: "slots", Kind: render.Number},
	{Name: "speed", Kind: render.Number}, {Name: "load", Kind: render.Number}, {Name: "rtt_ms", Kind: render.Number}, {Name: "reason"},
}

// Forecast prints each node as chosen or rejected, for a dry run.
func Forecast(stdout, stderr io.Writer, format render.Format, f job.Forecast) error {
	Warn(stderr, f.Warnings...)
	number := func(digits int, n float64) *string { return new(fmt.Sprintf("%.*f", digits, n)) }
	var rows []render.Row
	var gains []string
	var none *string
	if format == render.Table {
		none = new("")
	}
	for _, c := range f.Choices {
		if c.Reason != "" {
			rows = append(rows, render.Row{&c.Stage, &c.Node, new("rejected"), none, none, none, none, none, &c.Reason})
			continue
		}
		rows = append(rows, render.Row{
			&c.Stage, &c.Node, new("chosen"), number(2, c.Gain), IntCell(c.Slots), number(0, c.Speed), number(2, c.Load), number(1, c.RTT.Seconds()*1e3),
			new("is suitable"),
		})
		if c.Local && c.Gain > 0 {
			gains = append(gains, fmt.Sprintf(" %s would run up to %.1f× as fast as on this node alone.", c.Stage, min(1/c.Gain, max(float64(f.Units)/float64(c.Slots), 1))))
		}
	}
	if err := render.All(stdout, format, choiceColumns, rows); err != nil {
		return err
	}
	if f.Problem != nil {
		return f.Problem
	}
	Tell(stderr, "Units: %d, with %s of input. A gain is a share of the work, if a unit takes a second.%s", f.Units, scaled(float64(f.Bytes), " B", " kB", " MB", " GB", " TB"), strings.Join(gains, ""))
	return nil
}

var jobColumns = []render.Column{
	{Name: "id"}, {Name: "state"}, {Name: "started"}, {Name: "seconds", Kind: render.Number},
	{Name: "units", Kind: render.Number}, {Name: "done", Kind: render.Number}, {Name: "failed", Kind: render.Number},
	{Name: "stages", Kind: render.RawJSON}, {Name: "input"}, {Name: "output"},
}

func jobRow(format render.Format, s job.Status) render.Row {
	return render.Row{
		&s.ID, new(string(s.State)), new(s.Started.Local().Format(time.DateTime)), secondsCell(s.Elapsed),
		IntCell(s.Units), IntCell(s.Done), IntCell(s.Failed), ListCell(format, s.Stages), &s.Input, &s.Output,
	}
}

// Jobs prints a row for each job.
func Jobs(w io.Writer, format render.Format, jobs []job.Status) error {
	rows := make([]render.Row, len(jobs))
	for i, s := range jobs {
		rows[i] = jobRow(format, s)
	}
	return render.All(w, format, jobColumns, rows)
}
