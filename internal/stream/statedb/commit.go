package statedb

import (
	"path/filepath"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	// commitBytes is about the most memory that a commit takes, beside any journal that it writes.
	commitBytes = 24 << 20
	// commitRequests is the most that share one. bbolt splits no page before the end, so many more would make each insertion slow.
	commitRequests = 1024
)

// request is a change that waits for a commit.
type request struct {
	edit func(*editor) error
	err  error
	done chan struct{}
}

// submit returns once edit has been committed. Whoever has the turn commits all that are waiting, so
// requests that come during one commit share the next, and one that is alone waits for nothing.
func (f *file) submit(edit func(*editor) error) error {
	r := &request{edit: edit, done: make(chan struct{})}
	f.mu.Lock()
	f.waiting = append(f.waiting, r)
	f.mu.Unlock()
	for {
		select {
		case <-r.done:
			return r.err
		case f.turn <- struct{}{}:
			f.commit()
			<-f.turn
		}
	}
}

// takeNext appends the first request that waits, if any does.
func (f *file) takeNext(taken []*request) []*request {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) > 0 {
		taken = append(taken, f.waiting[0])
		f.waiting[0] = nil
		f.waiting = f.waiting[1:]
	}
	return taken
}

// commit makes one, of the first requests that wait.
func (f *file) commit() {
	taken := f.takeNext(nil)
	if len(taken) == 0 {
		return
	}
	err := f.update(func(t *tree) error {
		h, _, err := t.header()
		if err != nil {
			return err
		}
		e := &editor{tree: t, header: h, limit: f.commitBytes}
		for i := 0; i < len(taken); i++ {
			if err := taken[i].edit(e); err != nil {
				return err
			}
			if len(taken) < commitRequests && !e.isFull() {
				taken = f.takeNext(taken)
			}
		}
		return t.bucket.Put(headerKey, seal(headerKey, e.header.encode()))
	})
	for _, r := range taken {
		r.err = err
		close(r.done)
	}
}

// save durably makes changes to a space, and returns its number. It reports whether some are in the journal.
func (f *file) save(name string, chunks [][]byte) (number uint64, journaled bool, err error) {
	if len(name) > 1+MaxID {
		return 0, false, fault.New(fault.Invalid, "%.80q is too long to name a query's state", name[1:])
	}
	if err := disk.Room(filepath.Dir(f.path)); err != nil {
		return 0, false, disk.CannotWrite(f.path, err)
	}
	err = f.submit(func(e *editor) (err error) {
		number, journaled, err = e.save(name, chunks)
		return err
	})
	return number, journaled, err
}

// repeat commits a step until it is done. Other requests get in between.
func (f *file) repeat(step func(*editor, string) (done bool, err error), name string) (err error) {
	for done := false; !done && err == nil; {
		err = f.submit(func(e *editor) (err error) {
			done, err = step(e, name)
			return err
		})
	}
	return err
}

func (f *file) applyJournal(name string) error { return f.repeat((*editor).replay, name) }

// remove may use the disk's reserve, since it is how room is made.
func (f *file) remove(name string) error { return f.repeat((*editor).remove, name) }

// finishRemovals goes on with those that a crash has cut short.
func (f *file) finishRemovals() error {
	names, err := f.list("", true)
	for _, name := range names {
		if err == nil {
			err = f.remove(name)
		}
	}
	return err
}
