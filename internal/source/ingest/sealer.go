package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/source/streamlog"
)

// sealAgain is how long after a failure a journal is tried again. It can be read meanwhile.
const sealAgain = 10 * time.Minute

// sealer turns a log's full journals into Parquet, in the background.
type sealer struct {
	log       *streamlog.Log
	incidents *incidents
	wake      chan struct{}
	// stop returns once it has stopped.
	stop func()
}

func startSealer(log *streamlog.Log, i *incidents) *sealer {
	s := &sealer{log: log, incidents: i, wake: make(chan struct{}, 1)}
	s.stop = life.Start(context.Background(), s.run)
	return s
}

// check has it seal any journal that is full.
func (s *sealer) check() {
	if s.log.Unsealed() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

func (s *sealer) run(ctx context.Context) {
	for ctx.Err() == nil {
		found, err := s.log.Seal(ctx)
		if found && err == nil || ctx.Err() != nil {
			continue
		}
		wake, again := s.wake, (<-chan time.Time)(nil)
		if err != nil {
			wake, again = nil, time.After(sealAgain)
			s.failed(err)
		}
		select {
		case <-wake:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (s *sealer) failed(err error) {
	e := fault.From(err)
	if _, unreadable := errors.AsType[*streamlog.ReadError](err); unreadable {
		s.incidents.readFailed(e)
		return
	}
	s.incidents.logger.Warn("cannot seal a segment, so queries of it are slower", "why", e.Cause, "remedy", e.Remedy)
}
