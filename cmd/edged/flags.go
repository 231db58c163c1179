package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/privacy"
)

func addFormatFlag(cmd *cobra.Command) *render.Format {
	format := render.Table
	cmd.Flags().Var(&format, "format", "table, csv, json, jsonl, or spreadsheet, which is CSV in which formulas stay text")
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

// ttlFlag is a positive duration, which can also be a number of days.
type ttlFlag time.Duration

func (t *ttlFlag) String() string { return time.Duration(*t).String() }
func (*ttlFlag) Type() string     { return "TIME" }

func (t *ttlFlag) Set(text string) error {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprintf("%dh", 24*days)
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("it is not a time above zero, such as 30m, 12h or 7d")
	}
	*t = ttlFlag(d)
	return nil
}

// makeAbsolute resolves each path that is set, since the daemon has another working folder.
func makeAbsolute(paths ...*string) error {
	for _, path := range paths {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return err
		}
		*path = absolute
	}
	return nil
}
