package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/privacy"
)

const serviceDir = "/var/lib/edged"

// dirFlag is the value of --dir, or empty if it was not given.
type dirFlag string

func addDirFlag(cmd *cobra.Command) *dirFlag {
	d := new(dirFlag)
	cmd.Flags().Var(d, "dir", "the member's folder (default $EDGED_DIR, "+serviceDir+" if it exists, or ~/.config/edged)")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	return d
}

func (d *dirFlag) String() string { return string(*d) }
func (*dirFlag) Type() string     { return "DIR" }

// Set refuses an empty value, so that a script's unset variable does not act on
// the default member.
func (d *dirFlag) Set(dir string) error {
	if dir == "" {
		return errors.New("it is empty")
	}
	*d = dirFlag(dir)
	return nil
}

// path returns the member's folder.
func (d *dirFlag) path() (dir string, err error) {
	if dir = string(*d); dir == "" {
		if dir, err = defaultDir(serviceDir); err != nil {
			return "", err
		}
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return "", fault.New(fault.Invalid, "%s is not a folder", dir).Fix("Name the folder that holds edged.toml, not a file in it.")
	}
	return dir, nil
}

// startHint says how to start the member.
func (d *dirFlag) startHint() string {
	if *d != "" {
		return "Start it with `edged run` and the same --dir."
	}
	return "Start it with `edged run`."
}

// client returns a client for the member's daemon.
func (d *dirFlag) client() (*api.Client, error) {
	dir, err := d.path()
	if err != nil {
		return nil, err
	}
	return api.NewClient(dir)
}

// withClient returns a command's RunE, which needs a client for the member's daemon.
func (d *dirFlag) withClient(run func(*cobra.Command, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := d.client()
		if err != nil {
			return err
		}
		return run(cmd, client, args)
	}
}

func defaultDir(service string) (string, error) {
	if dir := os.Getenv("EDGED_DIR"); dir != "" {
		return dir, nil
	}
	if info, err := os.Stat(service); err == nil && info.IsDir() {
		return service, nil
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fault.New(fault.Invalid, "there is no default folder: %v", err).Fix("Name one with --dir or EDGED_DIR.")
	}
	return filepath.Join(base, "edged"), nil
}

var formats = []string{"table", "csv", "json", "jsonl", "spreadsheet"}

func addFormatFlag(cmd *cobra.Command) *render.Format {
	format := render.Table
	cmd.Flags().Var(&format, "format", "table, csv, json, jsonl, or spreadsheet (CSV in which formulas stay text)")
	return &format
}

// addMemberFlags adds the flags that describe a new member.
func addMemberFlags(cmd *cobra.Command) *privacy.Member {
	m := new(privacy.Member)
	cmd.Flags().StringVar(&m.Name, "name", "", "the member's `NAME`, unique in the cluster (required)")
	cmd.Flags().IntVar((*int)(&m.Level), "level", 0, "the highest `LEVEL` of data that it may see, from 0 to 9 (default 0)")
	cmd.Flags().StringArrayVar(&m.Tags, "tag", nil, "a `TAG` by which allow lists can name it; repeat for more")
	cobra.CheckErr(cmd.MarkFlagRequired("name"))
	return m
}
