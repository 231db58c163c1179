package web

import (
	"errors"
	"net/http"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
)

// statusError is an error for which HTTP has a closer status than that of its kind.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

type problem struct {
	Kind      string     `json:"kind"`
	Cause     string     `json:"cause"`
	Remedy    string     `json:"remedy,omitempty"`
	Obstacles []obstacle `json:"obstacles,omitempty"`
}

type obstacle struct {
	Node   string    `json:"node"`
	Table  string    `json:"table"`
	Column string    `json:"column,omitempty"`
	Label  api.Label `json:"label"`
	Why    string    `json:"why"`
}

type failure struct {
	Error problem `json:"error"`
}

func problemOf(err error) problem {
	e := fault.From(err)
	p := problem{Kind: api.KindName(e.Kind), Cause: e.Cause, Remedy: e.Remedy}
	if refusal, ok := errors.AsType[*query.Refusal](err); ok {
		for _, o := range refusal.Obstacles {
			p.Obstacles = append(p.Obstacles, obstacle{o.Node, o.Table, o.Column, api.Label(o.Label), o.Why})
		}
	}
	return p
}

func statusOf(err error) int {
	e, explicit := errors.AsType[statusError](err)
	switch {
	case explicit:
		return e.status
	case errors.Is(err, api.ErrToken):
		return http.StatusUnauthorized
	case errors.Is(err, api.ErrNoJob):
		return http.StatusNotFound
	}
	return api.StatusOf(fault.From(err).Kind)
}

func writeError(w http.ResponseWriter, err error) {
	for _, name := range []string{rowsHeader, warningHeader, "Content-Length"} {
		w.Header().Del(name)
	}
	if errors.Is(err, api.ErrToken) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="edged"`)
	}
	api.WriteJSON(w, statusOf(err), failure{problemOf(err)})
}
