package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/edged/edged/internal/job"
)

const (
	// rateWindow is the time over which a job's rate is taken.
	rateWindow = 30 * time.Second
	// logEvery is how often progress is written where there is no terminal to redraw.
	logEvery  = 10 * time.Second
	barCells  = 24
	clearLine = "\r\x1b[K"
)

// progress shows a job's statuses as they come: a bar, and above it each warning and failure once.
type progress struct {
	w io.Writer
	// terminal is nil if w is none.
	terminal *os.File
	last     job.Status
	recent   []mark
	logged   mark
}

// mark is how many units had ended at one moment.
type mark struct {
	at    time.Duration
	ended int
}

func newProgress(w io.Writer) *progress { return &progress{w: w, terminal: terminalOf(w)} }

func (p *progress) clear() {
	if p.terminal != nil {
		fmt.Fprint(p.w, clearLine)
	}
}

func (p *progress) show(s job.Status) {
	p.clear()
	if p.last.ID == "" {
		tell(p.w, "Job %s is running.", s.ID)
	}
	warn(p.w, s.Warnings[min(len(p.last.Warnings), len(s.Warnings)):])
	for _, f := range s.Failures[min(len(p.last.Failures), len(s.Failures)):] {
		tell(p.w, "%s", failureText(f))
	}
	now := mark{s.Elapsed, s.Done - s.Earlier + s.Failed}
	for p.last, p.recent = s, append(p.recent, now); now.at-p.recent[0].at > rateWindow; {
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

func progressText(s job.Status, from, to mark) string {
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
