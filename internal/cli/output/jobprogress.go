package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/job"
)

const (
	// rateWindow is the time over which a job's rate is taken.
	rateWindow = 30 * time.Second
	// logEvery is how often progress is written where there is no terminal to redraw.
	logEvery = 10 * time.Second
	barCells = 24
)

// jobProgress shows a job's statuses as they come: a bar, and above it each warning and failure once.
type jobProgress struct {
	w io.Writer
	// terminal is nil if w is none.
	terminal *os.File
	last     job.Status
	recent   []sample
	logged   sample
}

// sample is how many units had ended at one moment.
type sample struct {
	at    time.Duration
	ended int
}

func newJobProgress(w io.Writer) *jobProgress { return &jobProgress{w: w, terminal: TerminalOf(w)} }

func (p *jobProgress) clear() {
	if p.terminal != nil {
		fmt.Fprint(p.w, clearLine)
	}
}

func (p *jobProgress) show(s job.Status) {
	p.clear()
	if p.last.ID == "" {
		Tell(p.w, "Job %s is running.", s.ID)
	}
	Warn(p.w, s.Warnings[min(len(p.last.Warnings), len(s.Warnings)):]...)
	for _, f := range s.Failures[min(len(p.last.Failures), len(s.Failures)):] {
		Tell(p.w, "%s", failureText(f))
	}
	now := sample{s.Elapsed, s.Done - s.Earlier + s.Failed}
	p.last = s
	p.recent = append(p.recent, now)
	for now.at-p.recent[0].at > rateWindow {
		p.recent = p.recent[1:]
	}
	if s.State != job.Running {
		return
	}
	figures := progressText(s, p.recent[0], now)
	if p.terminal != nil {
		filled := barCells * (s.Done + s.Failed) / max(s.Units, s.Done+s.Failed, 1)
		line := []rune(strings.Repeat("█", filled) + strings.Repeat("░", barCells-filled) + " " + figures)
		// A line that wraps could not be redrawn.
		if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 {
			line = line[max(len(line)-width+1, 0):]
		}
		fmt.Fprint(p.w, string(line))
	} else if now.at-p.logged.at >= logEvery && now.ended > p.logged.ended {
		p.logged = now
		fmt.Fprintln(p.w, figures)
	}
}

func progressText(s job.Status, from, to sample) string {
	text := fmt.Sprintf("%d/%d", s.Done, s.Units)
	if s.Failed > 0 {
		text += fmt.Sprintf(", %d failed", s.Failed)
	}
	left := s.Units - s.Done - s.Failed
	if left == 0 && s.Follow {
		return text + ", waiting for files"
	}
	if to.ended == from.ended || to.at <= from.at {
		return text
	}
	rate := float64(to.ended-from.ended) / (to.at - from.at).Seconds()
	shown, per := rate, "s"
	if rate < 1 {
		shown, per = 60*rate, "min"
	}
	return text + fmt.Sprintf(", %.1f/%s, %v left", shown, per, time.Duration(float64(left)/rate+0.5)*time.Second)
}

// RunJob shows a job's progress until it stops, and then each node's part.
func RunJob(ctx context.Context, stdout, stderr io.Writer, client api.Jobs, req job.Request, format render.Format) error {
	bar := newJobProgress(stderr)
	err := client.RunJob(ctx, req, func(s job.Status) error {
		bar.show(s)
		return nil
	})
	bar.clear()
	s := bar.last
	switch {
	case errors.Is(err, context.Canceled) && s.ID != "":
		return fault.New(fault.Failed, "interrupted, with %d of %d units done", s.Done, s.Units).Fix("Go on with `edged task resume %s`.", s.ID)
	case err != nil:
		return err
	case req.Detach:
		_, err := fmt.Fprintln(stdout, s.ID)
		return err
	}
	if err := printShares(stdout, format, s); err != nil {
		return err
	}
	if s.Problem != nil {
		return s.Problem
	}
	Tell(stderr, "%s", JobSummary(s))
	return nil
}
