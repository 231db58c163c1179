package tasks

import (
	"sync"
	"time"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/files"
)

const (
	// commitBatch is the most outputs that are entered in the journal together.
	commitBatch = 1024
	// commitPause is how long outputs gather after a small batch, which spares an SD card.
	commitPause = 200 * time.Millisecond
)

// committer makes outputs durable in batches, so that many share each wait for the disk.
// It commits all that it has been given, even once the job has been stopped.
type committer struct {
	outputs *files.Outputs
	status  *tracker
	stopJob func(error)

	queue   chan *files.Output
	pending sync.WaitGroup
	// hurried is closed once no pause is worth while, and done once the queue is closed and empty.
	hurried, done chan struct{}
}

func startCommitter(outputs *files.Outputs, status *tracker, stopJob func(error)) *committer {
	c := &committer{
		outputs: outputs, status: status, stopJob: stopJob,
		queue: make(chan *files.Output, commitBatch), hurried: make(chan struct{}), done: make(chan struct{}),
	}
	go c.run()
	return c
}

func (c *committer) add(out *files.Output) {
	c.pending.Add(1)
	c.queue <- out
}

// hurry ends the pauses between batches, when no more outputs are expected.
func (c *committer) hurry() { close(c.hurried) }

// wait returns once all that has been added is committed, or has failed.
func (c *committer) wait() { c.pending.Wait() }

func (c *committer) close() {
	close(c.queue)
	<-c.done
}

func (c *committer) run() {
	defer close(c.done)
	for first := range c.queue {
		batch := []*files.Output{first}
		for range len(c.queue) {
			batch = append(batch, <-c.queue)
		}
		c.commit(batch)
		if len(batch) < commitBatch/2 {
			select {
			case <-time.After(commitPause):
			case <-c.hurried:
			}
		}
	}
}

func (c *committer) commit(batch []*files.Output) {
	err := c.outputs.Commit(batch)
	for _, out := range batch {
		switch {
		case err != nil:
			c.stopJob(err)
		case out.Refused != nil:
			c.status.fail(unitFailure(out.Unit.Name, out.Refused.Error()))
		default:
			c.status.update(func(s *job.Status) { s.Done++ })
		}
		out.Unit.End()
		c.pending.Done()
	}
}
