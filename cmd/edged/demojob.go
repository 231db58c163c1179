package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/job"
)

// Chunks that gzip has packed can be joined, and are then one file of its own.
const demoJob = `input = "results.csv"
output = "packed"
command = "gzip"
split = { by = "lines", size = "100kB" }
gather = { file = "results.csv.gz" }`

func (d demo) showJob(ctx context.Context) error {
	d.say("5. The lab is too busy to pack its results, and offloads that job:\n\n     %s", strings.ReplaceAll(demoJob, "\n", "\n     "))
	if _, err := exec.LookPath("gzip"); err != nil {
		d.say("   This machine has no gzip, so the demo cannot run it.")
		return nil //nolint:nilerr // The rest of the demo stands.
	}
	if err := d.write("pack.toml", []byte(demoJob)); err != nil {
		return err
	}
	spec, err := job.Load(filepath.Join(d.root, "pack.toml"))
	if err != nil {
		return err
	}
	d.say("lab$ edged task run -f pack.toml --dry-run")
	forecast, err := d.at("lab").ForecastJob(ctx, spec)
	if err == nil {
		err = printForecast(d.out, d.out, render.Table, forecast)
	}
	if err != nil {
		return err
	}
	d.say("lab$ edged task run -f pack.toml")
	if err := runJob(ctx, d.out, d.out, d.at("lab"), job.Request{Spec: spec}, render.Table); err != nil {
		return err
	}
	if err := unpacksTo(filepath.Join(spec.Output, spec.Gather.File), spec.Input); err != nil {
		return err
	}
	d.say("   The packed file unpacks to the original. A unit goes only where it will be back\n   in time, so the doctor's slow link got few or none.")
	return nil
}

func unpacksTo(packedPath, originalPath string) error {
	packed, err := os.ReadFile(packedPath)
	if err != nil {
		return err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	unpacked, err := io.ReadAll(r)
	original, readErr := os.ReadFile(originalPath)
	if err = errors.Join(err, readErr); err == nil && !bytes.Equal(unpacked, original) {
		return errors.New("the packed file does not unpack to the original")
	}
	return err
}
