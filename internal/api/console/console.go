// Package console is the node's page for a browser, embedded in the binary.
//
// The page is plain ES modules, served as they are written. Under assets, lib has
// what draws nothing, parts has what the views share, and views has a file for each.
// All data comes from the routes of package web, and enters the page through lib/dom.js, as text.
package console

import (
	"bytes"
	"embed"
	"net/http"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

// policy lets the page load and call only its own node. With no Trusted Types policy
// allowed, the browser refuses to parse any string as markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the page at / and its files under /console/. They hold no data, so they need no token.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")

	name := strings.TrimPrefix(r.URL.Path, "/console/")
	switch name {
	case "/":
		name = "index.html"
	case "", "index.html":
		// The page's addresses are relative, so that it works under a proxy's prefix. They hold only at the root.
		header.Set("Location", "../")
		w.WriteHeader(http.StatusFound)
		return
	}
	file, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(file))
}
