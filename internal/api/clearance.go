package api

import (
	"context"
	"net/http"

	"github.com/edged/edged/internal/base/life"
)

// Clearance is a node's standing in its cluster.
type Clearance interface {
	// Ousted says why the node is no longer a member, or is nil.
	Ousted() error
	// Clearance returns a context that ends when the node next loses any of its rights.
	Clearance() context.Context
}

// guard ends a node's queries when it is lowered. Once it is ousted, its owner can
// still read its records, and everything else says why not.
func guard(c Clearance, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		clearance, path := c.Clearance(), r.URL.Path
		records := path == auditPath || r.Method == http.MethodGet && (path == jobsPath || path == membersPath)
		if err := c.Ousted(); err != nil && !records {
			writeError(w, err)
			return
		}
		if path == queryPath || path == explainPath || path == watchPath {
			ctx, cancel := life.Within(r.Context(), clearance)
			defer cancel()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	}
}
