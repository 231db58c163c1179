package output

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

// AnswerPrinter shows a query's progress on one line, which its answer replaces.
type AnswerPrinter struct {
	RowPrinter
	// terminal is nil if standard error is none.
	terminal *os.File
	drawn    bool
	began    time.Time
	took     time.Duration
}

// NewAnswerPrinter starts the clock of a query.
func NewAnswerPrinter(stdout, stderr io.Writer, format render.Format) *AnswerPrinter {
	return &AnswerPrinter{RowPrinter: RowPrinter{stdout: stdout, stderr: stderr, format: format}, terminal: TerminalOf(stderr), began: time.Now()}
}

// ShowsProgress reports whether there is a terminal to show it on.
func (p *AnswerPrinter) ShowsProgress() bool { return p.terminal != nil }

// Took returns the time until the answer was whole, without that of printing it.
func (p *AnswerPrinter) Took() time.Duration { return p.took }

// Progress implements [api.ProgressRows].
func (p *AnswerPrinter) Progress(now query.Progress) {
	line := render.Printable(fmt.Sprintf("%.1f s  %s", time.Since(p.began).Seconds(), queryProgressText(now)))
	// A line that wraps could not be redrawn.
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 {
		line = runewidth.Truncate(line, width-1, "…")
	}
	p.drawn = true
	fmt.Fprint(p.terminal, clearLine+line)
}

func (p *AnswerPrinter) clear() {
	if p.drawn {
		p.drawn = false
		fmt.Fprint(p.terminal, clearLine)
	}
}

// Head implements [api.Rows].
func (p *AnswerPrinter) Head(head api.Head) error {
	p.took = time.Since(p.began)
	p.clear()
	return p.RowPrinter.Head(head)
}

// Finish is [RowPrinter.Finish], after clearing the line of progress.
func (p *AnswerPrinter) Finish(err error) error {
	p.clear()
	return p.RowPrinter.Finish(err)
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
		parts = append(parts, "planned "+Counted(int64(p.Replanned+1), "time"))
	}
	if more := len(p.Awaited) - namedSites; more > 0 {
		parts = append(parts, fmt.Sprintf("waiting for %s and %d more", strings.Join(p.Awaited[:namedSites], ", "), more))
	} else if len(p.Awaited) > 0 {
		parts = append(parts, "waiting for "+strings.Join(p.Awaited, ", "))
	}
	return strings.Join(parts, ", ")
}
