package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/query"
)

// namedSites is how many of those that a query awaits are named.
const namedSites = 3

// answerPrinter shows a query's progress on one line, which its answer replaces.
type answerPrinter struct {
	rowPrinter
	// terminal is nil if standard error is none.
	terminal *os.File
	drawn    bool
	began    time.Time
	// took is the time until the answer was whole, without that of printing it.
	took time.Duration
}

func newAnswerPrinter(stdout, stderr io.Writer, format render.Format) *answerPrinter {
	return &answerPrinter{rowPrinter: rowPrinter{stdout: stdout, stderr: stderr, format: format}, terminal: terminalOf(stderr), began: time.Now()}
}

// Progress implements [api.Follower].
func (p *answerPrinter) Progress(now query.Progress) {
	line := render.Printable(fmt.Sprintf("%.1f s  %s", time.Since(p.began).Seconds(), queryProgressText(now)))
	// A line that wraps could not be redrawn.
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 {
		line = runewidth.Truncate(line, width-1, "…")
	}
	p.drawn = true
	fmt.Fprint(p.terminal, clearLine+line)
}

func (p *answerPrinter) clear() {
	if p.drawn {
		p.drawn = false
		fmt.Fprint(p.terminal, clearLine)
	}
}

func (p *answerPrinter) Head(head api.Head) error {
	p.took = time.Since(p.began)
	p.clear()
	return p.rowPrinter.Head(head)
}

func (p *answerPrinter) finish(err error) error {
	p.clear()
	return p.rowPrinter.finish(err)
}

func queryProgressText(p query.Progress) string {
	var parts []string
	switch {
	case p.Stage == "":
		parts = []string{"reaching a node"}
	case p.Stage == query.Queued:
		parts = []string{"queued behind other queries"}
	case p.Stage == query.Running && p.Sites > 1:
		parts = []string{fmt.Sprintf("%d of %d sites done", p.Done, p.Sites)}
	default:
		parts = []string{string(p.Stage)}
	}
	if p.Bytes > 0 {
		parts = append(parts, scaled(float64(p.Bytes), " B", " kB", " MB", " GB")+" received")
	}
	if p.Replanned > 0 {
		parts = append(parts, "planned "+counted(int64(p.Replanned+1), "time"))
	}
	if more := len(p.Awaited) - namedSites; more > 0 {
		parts = append(parts, fmt.Sprintf("waiting for %s and %d more", strings.Join(p.Awaited[:namedSites], ", "), more))
	} else if len(p.Awaited) > 0 {
		parts = append(parts, "waiting for "+strings.Join(p.Awaited, ", "))
	}
	return strings.Join(parts, ", ")
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
