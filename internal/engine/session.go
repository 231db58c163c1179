package engine

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// session is a connection to the worker, and what is set on it.
type session struct {
	*sql.Conn
	zone string
}

// sessions lends connections, the last used first, so that few are ever opened.
type sessions struct {
	db *sql.DB

	mu   sync.Mutex
	idle []*session
}

func (p *sessions) take(ctx context.Context) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s, nil
	}
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &session{Conn: conn}, nil
}

func (p *sessions) give(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

// close is called when none is lent.
func (p *sessions) close() (err error) {
	for _, s := range p.idle {
		err = errors.Join(err, s.Close())
	}
	return err
}
