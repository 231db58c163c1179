package engine

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// maxRunning is the most fragments that run at once. More wait, and hold
// nothing that another needs, since a fragment starts only once its inputs are in.
const maxRunning = 32

// session is a connection to the worker, and what is set on it.
type session struct {
	*sql.Conn
	zone string
}

// sessions lends connections, the last used first, so that few are ever opened.
type sessions struct {
	db      *sql.DB
	running chan struct{}

	mu   sync.Mutex
	idle []*session
}

func (p *sessions) take(ctx context.Context) (*session, error) {
	select {
	case p.running <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s, nil
	}
	conn, err := p.db.Conn(ctx)
	if err != nil {
		<-p.running
		return nil, err
	}
	return &session{Conn: conn}, nil
}

func (p *sessions) give(s *session) {
	p.mu.Lock()
	p.idle = append(p.idle, s)
	p.mu.Unlock()
	<-p.running
}

// close waits for all that are lent.
func (p *sessions) close() (err error) {
	for range maxRunning {
		p.running <- struct{}{}
	}
	for _, s := range p.idle {
		err = errors.Join(err, s.Close())
	}
	return err
}
