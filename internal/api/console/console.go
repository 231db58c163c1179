// Package console is the node's page for a browser, embedded in the binary.
package console

import (
	"embed"
	"net/http"
)

//go:embed assets
var assets embed.FS

// Handler serves the page at / and its files under /console/. They hold no data, so they need no token.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/index.html") })
}
