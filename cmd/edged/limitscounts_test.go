//go:build cgo

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/job"
)

// opened is a watch's output, which says when the watch has begun.
type opened chan<- error

func (o opened) Head(api.Head) error { o <- nil; return nil }
func (opened) Row([]*string) error   { return nil }
func (opened) Warn(string)           {}
func (opened) Flush() error          { return nil }

func TestCountsPastTheLimits(t *testing.T) {
	t.Parallel()
	b := startCapped(t)
	b.reload(holder("", 0, airStream+"[commands.cat]\nrun = ['cat']\n", "").config)
	b.write("in/a", "a")
	const mostWatches, mostJobs, sql = 256, 32, "SELECT pm25 FROM air [NOW]"
	client, watch := b.client(), api.WatchRequest{SQL: sql}
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	for range mostWatches {
		began := make(chan error, 2)
		watching.Go(func() { began <- client.Watch(ctx, watch, opened(began)) })
		must(t, <-began)
	}
	for i := range mostJobs {
		work := job.Spec{Input: filepath.Join(b.dir, "in"), Output: filepath.Join(b.dir, fmt.Sprint("out", i)), Follow: true, Stages: []job.Stage{{Command: "cat"}}}
		must(t, client.RunJob(ctx, job.Request{Spec: work, Detach: true}, func(job.Status) error { return nil }))
	}
	b.give(nil, "watch", sql).fails(1, "already has 256 watches")
	b.give(nil, "task run", "--command", "cat", "--input", "in", "--output", "more").fails(1, "already directing 32 jobs")
}

func TestStandingQueriesPastTheLimit(t *testing.T) {
	t.Parallel()
	const most, sql = 16_384, "SELECT pm25 FROM air [NOW]"
	n := newNode(t, spec{name: "board", config: airStream + "[streams.out]\nschema.pm25 = 'DOUBLE'\n"})
	n.run("init", "--name", "board").ok()
	// To create them all would take minutes, and one whose file is damaged takes up a place too.
	for i := range most - 1 {
		n.write(fmt.Sprint("state/watches/w", i), "")
	}
	n.start()
	n.run("watch create", "last", sql, "--into", "out").ok()
	n.run("watch create", "more", sql, "--into", "out").fails(1, "already has 16384 standing queries")
	n.run("watch create", "last", sql, "--into", "out", "--replace").ok()
	n.run("watch drop", "w0").ok()
	n.run("watch create", "more", sql, "--into", "out").ok()
}

func TestTablesPastTheLimits(t *testing.T) {
	t.Parallel()
	b := startCapped(t)
	// A gzip file may be several in a row, so this is one line of twice the board's memory.
	pack := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, text)
		must(t, errors.Join(err, w.Close()))
		return packed.String()
	}
	line := strings.Repeat(pack(strings.Repeat("x", 1<<20)), 2*boardMemory>>20)
	files := [][3]string{
		{"wide.csv", "k" + numberedText(100_000, ",c#") + "\n1" + strings.Repeat(",1", 100_000) + "\n", "more than 4096 columns"},
		{"wide.jsonl", numberedText(5000, "{\"c#\":1}\n"), "more than 4096 columns"},
		{"deep.jsonl", `{"a":` + nestedText(100_000, "[", "1", "]") + "}\n", "deep"},
		{"long.csv.gz", line, "16 MiB"},
		{"long.jsonl.gz", pack(`{"a":"`) + line, "16 MiB"},
	}
	settings := holder("", 0, "", "").config
	for i, f := range files {
		b.write(f[0], f[1])
		settings += fmt.Sprintf("[tables.t%d]\npath = '%s'\n", i, f[0])
	}
	b.reload(settings)
	for i, f := range files {
		b.give(nil, "query", fmt.Sprint("FROM t", i)).fails(4, f[2])
	}
}
