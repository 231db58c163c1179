package shell

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"
)

// ErrTooLong is the error for an entry that passes a script's limit.
var ErrTooLong = errors.New("the statement is too long")

// Entry is a statement or a command of a script, as by [Split].
type Entry struct {
	Text string
	// Line is the one on which it begins.
	Line int
}

// Script yields each entry as soon as its last line is in, so that a program can await the answer.
// The last needs no semicolon. The limit is in bytes, for an entry and the rest of its last line.
func Script(r io.Reader, limit int) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		line, begins := 1, 1
		entries := bufio.NewScanner(r)
		entries.Buffer(nil, limit+len(";\r\n"))
		entries.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			// Half a statement may be another, so what a failed read leaves is not the last.
			if atEOF = atEOF && entries.Err() == nil; !atEOF {
				data = data[:bytes.LastIndexByte(data, '\n')+1]
			}
			text := string(data)
			entry, rest, whole := cut(text)
			start := firstToken(text)
			if !whole && atEOF {
				entry = text[start:]
			} else if !whole {
				rest = text[start:]
			}
			taken := text[:len(text)-len(rest)]
			if taken == "" {
				return 0, nil, nil
			}
			begins = line + strings.Count(text[:start], "\n")
			line += strings.Count(taken, "\n")
			return len(taken), []byte(entry), nil
		})
		for entries.Scan() {
			if entry := entries.Text(); entry != "" && !yield(Entry{entry, begins}, nil) {
				return
			}
		}
		if err := entries.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Entry{Line: line}, ErrTooLong)
		} else if err != nil {
			yield(Entry{Line: line}, err)
		}
	}
}
