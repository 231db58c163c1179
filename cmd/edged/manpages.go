//go:build manpages

package main

import (
	"log"
	"os"

	"github.com/edged/edged/internal/dev/reference"
)

// With this tag the program only writes its man pages, for a release:
//
//	go run -tags manpages ./cmd/edged DIR VERSION
//
// So the Markdown library that they need stays out of the binary that is shipped.
func init() {
	if len(os.Args) != 3 {
		log.Fatal("usage: go run -tags manpages ./cmd/edged DIR VERSION")
	}
	if err := reference.WriteManPages(newRootCommand(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
