package transfer

import (
	"io"
	"sync"
)

// overlap is how many bytes of one transfer may remain when the next is asked
// for, so that the link does not idle for a round trip between them.
const overlap = 128 << 10

// Queue makes goroutines take turns at a link, so that the first transfer is not
// slowed by the rest. Only one goroutine may call Join.
type Queue struct{ last <-chan struct{} }

// Turn is a place in a queue.
type Turn struct {
	after <-chan struct{}
	// Done lets the next go. It must be called, and may be called again.
	Done func()
}

// Join returns the place after all the others.
func (q *Queue) Join() Turn {
	done := make(chan struct{})
	t := Turn{after: q.last, Done: sync.OnceFunc(func() { close(done) })}
	q.last = done
	return t
}

// Wait returns once those ahead are done, which they soon are if the job has ended.
func (t Turn) Wait() {
	if t.after != nil {
		<-t.after
	}
}

// Copy moves all of a source, and lets the next go shortly before its end.
func (t Turn) Copy(into io.Writer, src Source) error {
	_, err := io.CopyN(into, src, max(src.Size-overlap, 0))
	t.Done()
	if err != nil {
		return err
	}
	_, err = io.Copy(into, src)
	return err
}
