package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/edged/edged/internal/base/charset"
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

// pendingTally is a publisher's tally as it will be once a batch is durable. The queue's
// lock guards the tally until the batch is done.
type pendingTally struct {
	batch *batch
	tally Tally
}

// Publish stores each line of JSON as it comes, and skips the bad ones. It calls tell
// after each batch, and returns once all are durable. With an error, the tally is of what was stored before it.
func (s *Stream) Publish(ctx context.Context, input io.Reader, tell func(Tally)) (Tally, error) {
	p := publisher{feed: feed{queue: s.queue, incidents: s.incidents}, current: &pendingTally{}, tallies: make(chan *pendingTally, 4)}
	var durable Tally
	var lost error
	var telling sync.WaitGroup
	telling.Go(func() { durable, lost = report(p.tallies, tell) })
	err := p.addLines(ctx, input)
	p.Hurry()
	close(p.tallies)
	telling.Wait()
	if lost != nil {
		return durable, lost
	}
	return p.tally, err
}

// report waits for each batch in turn, and tells its tally unless it or an earlier one is lost.
func report(tallies <-chan *pendingTally, tell func(Tally)) (durable Tally, lost error) {
	for r := range tallies {
		<-r.batch.done
		lost = cmp.Or(lost, r.batch.err)
		if lost == nil {
			durable = r.tally
			tell(durable)
		}
	}
	return durable, lost
}

// publisher is the feed of one call of Publish.
type publisher struct {
	feed
	tally Tally
	// current is for the batch of its last event, and has been sent to tallies.
	current *pendingTally
	tallies chan *pendingTally
}

func (p *publisher) addLines(ctx context.Context, input io.Reader) error {
	for text := newLineReader(input); ; {
		lines, tooLarge, err := text.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		for err == nil && (lines != "" || tooLarge) {
			previous := p.current
			err = p.withRoom(ctx, func() error {
				lines, tooLarge = p.fill(lines, tooLarge), false
				return nil
			})
			if p.current != previous {
				p.tallies <- p.current
			}
		}
		if err != nil {
			return err
		}
	}
}

// fill adds lines until the pending batch is full, and returns the rest. The caller holds the queue's lock.
func (p *publisher) fill(lines string, tooLarge bool) (rest string) {
	for more := true; more; more = lines != "" && !p.queue.isFull() {
		var line string
		line, lines, _ = strings.Cut(lines, "\n")
		p.addLine(trimLine(line), tooLarge)
		tooLarge = false
	}
	return lines
}

// addLine adds a line to the batch and the tally.
func (p *publisher) addLine(line string, tooLarge bool) {
	p.tally.Lines++
	if line == "" && !tooLarge {
		return
	}
	if flaw := p.add(line, tooLarge, ""); flaw != nil {
		p.tally.Rejected++
		if len(p.tally.Flaws) < maxFlaws {
			p.tally.Flaws = append(p.tally.Flaws, Flaw{p.tally.Lines, flaw.Error() + hint(line, tooLarge)})
		}
		return
	}
	p.tally.Stored++
	if p.current.batch != p.last {
		p.current = &pendingTally{batch: p.last}
	}
	p.current.tally = p.tally
}

// hint names the cure for a bad line of a file that is JSON, but not JSON Lines.
func hint(line string, tooLarge bool) string {
	switch {
	case tooLarge:
		// Only its end is at hand.
	case strings.Contains(line, "\x00"):
		return " (UTF-16 needs a byte-order mark)"
	case line[0] == '[':
		return " (`jq -c '.[]'` puts each element of an array on a line)"
	case line == "{":
		return " (`jq -c .` puts each object on one line)"
	case strings.Contains(line, "}\r{"):
		return " (a carriage return alone does not end a line)"
	}
	return ""
}

// trimLine removes the space around one. Where files were joined, each may bring its byte-order mark, even an empty one.
func trimLine(line string) string {
	if line != "" && line[0] == '{' {
		return strings.TrimSpace(line)
	}
	return strings.TrimSpace(strings.TrimLeft(strings.TrimSpace(line), charset.BOM))
}
