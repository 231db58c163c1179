package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"golang.org/x/term"
)

const (
	prompt = "edged> "
	// spareRows scrolls until two rows lie below the cursor. The editor needs them, and would
	// otherwise ask the terminal where it is at each key, which costs a round trip and loses keys.
	spareRows = "\x1bD\x1bD\x1b[2A"
	pasteOff  = "\x1b[?2004l"
	// listRows is the most that a list of choices takes.
	listRows = 8
)

// Editor reads from the terminal on standard input, and draws on standard error.
type Editor struct {
	// lines is nil on a terminal that cannot be drawn on, which is read through plain.
	lines      *readline.Shell
	plain      *bufio.Reader
	vocabulary func() Vocabulary
}

// NewEditor returns one that calls vocabulary at each Tab, and warn if it can keep no history.
func NewEditor(vocabulary func() Vocabulary, warn func(string)) *Editor {
	if os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(os.Stderr.Fd())) {
		return &Editor{plain: bufio.NewReader(os.Stdin)}
	}
	e := &Editor{lines: readline.NewShell(inputrc.WithApp("edged")), vocabulary: vocabulary}
	past := new(history)
	path, err := historyPath()
	if err == nil {
		err = past.load(path)
	}
	if err != nil {
		warn(fmt.Sprintf("cannot keep the history: %v; name another file in EDGED_HISTORY", err))
	}
	e.lines.History.Add("history", past)
	e.lines.Prompt.Primary(func() string { return prompt })
	e.lines.PasteTransformer = markControls
	e.lines.SyntaxHighlighter = func(text []rune) string { return string(text) + spareRows }
	e.lines.AcceptMultiline = func(text []rune) bool {
		_, whole := Split(string(text))
		return whole
	}
	e.configure()
	return e
}

func (e *Editor) configure() {
	config := e.lines.Config
	for option, on := range map[string]bool{
		"enable-bracketed-paste": true, "cursor-position-probe": false, "convert-meta": false, "multiline-column": false,
	} {
		config.Vars[option] = on
	}
	config.Vars["comment-begin"] = "--"
	// The library's own insertion drops combining marks, and its completion can neither add
	// a quote before a word nor follow one that is not ASCII.
	e.lines.Keymap.Register(map[string]func(){
		"self-insert":    func() { e.insert(string(e.lines.Keys.Caller())) },
		"insert-newline": func() { e.insert("\n") },
		"complete":       e.complete,
		"menu-complete":  e.complete,
	})
	byLine := map[string]string{"previous-history": "up-line-or-history", "next-history": "down-line-or-history"}
	for _, keymap := range config.Binds {
		for keys, bind := range keymap {
			if action, ok := byLine[bind.Action]; ok {
				keymap[keys] = inputrc.Bind{Action: action}
			}
		}
	}
	config.Binds["emacs"][string(inputrc.Enmeta('\r'))] = inputrc.Bind{Action: "insert-newline"}
	// Or a key that has no use, such as F5, would leave the end of its code in the text.
	config.Binds["emacs"]["\x1b["] = inputrc.Bind{Action: "skip-csi-sequence"}
}

// markControls marks each character that could command the terminal, as one that is not UTF-8 is marked.
func markControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func (e *Editor) insert(text string) {
	e.lines.History.SkipSave()
	e.lines.Cursor().InsertAt([]rune(markControls(text))...)
}

func (e *Editor) complete() {
	line, cursor := e.lines.Line(), e.lines.Cursor()
	before, after := string((*line)[:cursor.Pos()]), string((*line)[cursor.Pos():])
	if indent := strings.TrimRight(before, " \t"); indent == "" || strings.HasSuffix(indent, "\n") {
		e.insert("\t")
		return
	}
	word, choices := e.vocabulary().complete(before, after)
	if longer, ok := extend(word, choices); ok {
		if strings.HasPrefix(word, `"`) && len(choices) == 1 {
			after = strings.TrimPrefix(after, `"`)
		}
		before = strings.TrimSuffix(before, word) + longer
		line.Set([]rune(before + after)...)
		cursor.Set(utf8.RuneCountInString(before))
	} else if len(choices) > 0 {
		width, _, _ := term.GetSize(int(os.Stderr.Fd())) // with none, the list has one column
		e.lines.Hint.SetTemporary(strings.Join(inColumns(choices, width), "\r\n"))
	}
}

// inColumns lays choices out in columns.
func inColumns(choices []string, width int) (rows []string) {
	cell := 0
	for _, choice := range choices {
		cell = max(cell, runewidth.StringWidth(choice)+2)
	}
	across := max((width-1)/cell, 1)
	for i, choice := range choices {
		if i == across*listRows {
			return append(rows, fmt.Sprintf("and %d more", len(choices)-i))
		}
		if i%across == 0 {
			rows = append(rows, "")
		}
		rows[len(rows)-1] += runewidth.FillRight(choice, cell)
	}
	return rows
}

// Read returns what was entered, as by [Split], and nothing after Ctrl-C. The error is io.EOF
// after Ctrl-D. Once ctx has ended, the terminal is as it was and the editor is of no more use.
func (e *Editor) Read(ctx context.Context) ([]string, error) {
	mode, err := term.GetState(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	type entered struct {
		text string
		err  error
	}
	done := make(chan entered, 1)
	go func() {
		text, err := e.read()
		done <- entered{text, err}
	}()
	select {
	case <-ctx.Done():
		if e.lines != nil {
			fmt.Fprint(os.Stderr, pasteOff+"\r\n")
		}
		return nil, errors.Join(context.Cause(ctx), term.Restore(int(os.Stdin.Fd()), mode))
	case in := <-done:
		if errors.Is(in.err, readline.ErrInterrupt) {
			return nil, nil
		}
		entries, _ := Split(in.text)
		return entries, in.err
	}
}

func (e *Editor) read() (text string, err error) {
	if e.lines != nil {
		// The library draws on standard output, which may be a file for the rows.
		defer func(rows *os.File) { os.Stdout = rows }(os.Stdout)
		os.Stdout = os.Stderr
		return e.lines.Readline()
	}
	fmt.Fprint(os.Stderr, prompt)
	for {
		line, err := e.plain.ReadString('\n')
		text += line
		if _, whole := Split(text); whole || err != nil {
			return text, err
		}
	}
}
