package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
)

// terminal is a process on a pseudo-terminal, and the screen that a person would see.
type terminal struct {
	*process
	keys   *os.File
	screen vt10x.Terminal
	// sent is all that the screen was sent.
	sent syncBuffer
}

func (p *process) onTerminal() *terminal {
	p.t.Helper()
	const columns, rows = 120, 50
	keys, tty, err := pty.Open()
	must(p.t, err)
	defer tty.Close()
	must(p.t, pty.Setsize(keys, &pty.Winsize{Cols: columns, Rows: rows}))
	tm := &terminal{process: p, keys: keys, screen: vt10x.New(vt10x.WithSize(columns, rows), vt10x.WithWriter(keys))}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr.Setsid, p.cmd.SysProcAttr.Setctty = true, true
	p.env("TERM=xterm", "INPUTRC="+os.DevNull).start()
	go func() { _, _ = io.Copy(io.MultiWriter(&tm.sent, lenient{tm.screen}), keys) }() // until the process ends
	p.t.Cleanup(func() { keys.Close() })
	return tm
}

// lenient lets the screen drop a character that two reads have cut in half.
type lenient struct{ io.Writer }

func (l lenient) Write(p []byte) (int, error) {
	_, err := l.Writer.Write(p)
	return len(p), err
}

func (tm *terminal) press(keys string) *terminal {
	tm.t.Helper()
	_, err := tm.keys.WriteString(keys)
	must(tm.t, err)
	return tm
}

var linePadding = regexp.MustCompile(` +\n`)

// shows waits until the screen matches a pattern. No line of it ends in a space, and the last is not blank.
func (tm *terminal) shows(pattern string) *terminal {
	tm.t.Helper()
	wanted, tick := regexp.MustCompile(pattern), time.NewTicker(10*time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(testTimeout); ; <-tick.C {
		screen := strings.TrimRight(linePadding.ReplaceAllString(tm.screen.String(), "\n"), "\n")
		if wanted.MatchString(screen) {
			return tm
		} else if time.Now().After(deadline) {
			tm.t.Fatalf("the screen does not match %q:\n%s", pattern, screen)
		}
	}
}
