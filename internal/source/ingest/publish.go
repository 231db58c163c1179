package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/source/event"
)

// maxFlaws is how many bad lines a tally names.
const maxFlaws = 5

// Tally is what has become of a publisher's first Lines lines.
type Tally struct {
	Lines int64 `json:"lines"`
	// Stored counts the events that are durable, and Rejected the bad lines, of which Flaws has the first.
	Stored   int64  `json:"stored"`
	Rejected int64  `json:"rejected"`
	Flaws    []Flaw `json:"flaws,omitempty"`
}

// Flaw is what is wrong with a line. Lines count from 1.
type Flaw struct {
	Line  int64  `json:"line"`
	Cause string `json:"cause"`
}

// share is a publisher's tally as it will be once a batch is durable.
type share struct {
	batch *batch
	tally Tally
}

// Publish stores each line of JSON as it comes, and skips the bad ones. It calls tell
// after each batch, and returns once all are durable. With an error, the tally is of what was stored before it.
func (s *Stream) Publish(ctx context.Context, input io.Reader, tell func(Tally)) (Tally, error) {
	var durable Tally
	var lost error
	shares := make(chan *share, 4)
	var telling sync.WaitGroup
	telling.Go(func() {
		for sh := range shares {
			if <-sh.batch.done; lost == nil {
				if lost = sh.batch.err; lost == nil {
					durable = sh.tally
					tell(durable)
				}
			}
		}
	})
	f := &feed{stream: s}
	all, err := f.addLines(ctx, newLineReader(input), shares)
	f.Hurry()
	close(shares)
	if telling.Wait(); lost != nil {
		return durable, lost
	}
	return all, err
}

func (f *feed) addLines(ctx context.Context, lines *bufio.Reader, shares chan<- *share) (t Tally, _ error) {
	current := &share{}
	for {
		line, tooLarge, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return t, err
		}
		if len(line) == 0 && !tooLarge {
			t.Lines++
			continue
		}
		if err := f.lock(ctx); err != nil {
			return t, err
		}
		t.Lines++
		previous := current
		if flaw := f.add(line, tooLarge, ""); flaw == nil {
			if t.Stored++; current.batch != f.last {
				current = &share{batch: f.last}
			}
			current.tally = t
		} else if t.Rejected++; len(t.Flaws) < maxFlaws {
			t.Flaws = append(t.Flaws, Flaw{t.Lines, flaw.Error() + hint(line, tooLarge)})
		}
		if f.stream.mu.Unlock(); current != previous {
			shares <- current
		}
	}
}

// hint names the cure for a bad line of a file that is JSON, but not JSON Lines.
func hint(line []byte, tooLarge bool) string {
	switch {
	case tooLarge:
		// Only its end is at hand.
	case bytes.Contains(line, []byte{0}):
		return " (UTF-16 needs a byte-order mark)"
	case line[0] == '[':
		return " (`jq -c '.[]'` puts each element of an array on a line)"
	case string(line) == "{":
		return " (`jq -c .` puts each object on one line)"
	case bytes.Contains(line, []byte("}\r{")):
		return " (a carriage return alone does not end a line)"
	}
	return ""
}

// newLineReader reads UTF-8, or UTF-16 that has a byte-order mark.
func newLineReader(input io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(charset.NewReader(input), event.MaxSize+len(charset.BOM+"\r\n"))
}

// readLine returns the next line with no space around it, or skips one that is too
// large. The last needs no line break, unless the input was cut off.
func readLine(r *bufio.Reader) (line []byte, tooLarge bool, err error) {
	for line, err = r.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull); line, err = r.ReadSlice('\n') {
		tooLarge = true
	}
	if errors.Is(err, io.EOF) && (tooLarge || len(line) > 0) {
		err = nil
	}
	// Where files were joined, each may bring its byte-order mark.
	return bytes.TrimSpace(charset.TrimBOM(bytes.TrimSpace(line))), tooLarge, err
}
