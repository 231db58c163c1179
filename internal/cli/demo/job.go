package demo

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
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/job"
)

// Chunks that gzip has packed can be joined, and are then one file of its own.
const packJob = `input = "results.csv"
output = "packed"
command = "gzip"
split = { by = "lines", size = "100kB" }
gather = { file = "results.csv.gz" }`

func (t tour) showJob(ctx context.Context) error {
	t.say("5. The lab is too busy to pack its results, and offloads that job:\n\n     %s", strings.ReplaceAll(packJob, "\n", "\n     "))
	if _, err := exec.LookPath("gzip"); err != nil {
		t.say("   This machine has no gzip, so the demo cannot run it.")
		return nil //nolint:nilerr // The rest of the demo stands.
	}
	if err := t.town.write("pack.toml", []byte(packJob)); err != nil {
		return err
	}
	spec, err := job.Load(filepath.Join(t.town.root, "pack.toml"))
	if err != nil {
		return err
	}
	t.say("lab$ edged task run -f pack.toml --dry-run")
	forecast, err := t.town.at("lab").ForecastJob(ctx, spec)
	if err != nil {
		return err
	}
	if err := output.Forecast(t.out, t.out, render.Table, forecast); err != nil {
		return err
	}
	t.say("lab$ edged task run -f pack.toml")
	if err := output.RunJob(ctx, t.out, t.out, t.town.at("lab"), job.Request{Spec: spec}, render.Table); err != nil {
		return err
	}
	if err := unpacksTo(filepath.Join(spec.Output, spec.Gather.File), spec.Input); err != nil {
		return err
	}
	t.say("   The packed file unpacks to the original. A unit goes only where it will be back\n   in time, so the doctor's slow link got few or none.")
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
	if err != nil {
		return err
	}
	original, err := os.ReadFile(originalPath)
	if err != nil {
		return err
	}
	if !bytes.Equal(unpacked, original) {
		return errors.New("the packed file does not unpack to the original")
	}
	return nil
}
