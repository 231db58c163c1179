package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/sql/sqltree"
)

// auditFilter chooses entries of the audit log. A zero field chooses all.
type auditFilter struct {
	since, until  timeFlag
	member, table string
}

func addAuditFilter(cmd *cobra.Command) *auditFilter {
	f := new(auditFilter)
	cmd.Flags().Var(&f.since, "since", "only entries from this time on")
	cmd.Flags().Var(&f.until, "until", "only entries before this time")
	cmd.Flags().StringVar(&f.member, "member", "", "only what the member `NAME` was sent, or asked for")
	cmd.Flags().StringVar(&f.table, "table", "", "only what derives from the table `NAME`")
	return f
}

func (f *auditFilter) drops(e api.AuditEntry) bool {
	switch {
	case e.Time.Before(f.since.Time):
		return true
	case !f.until.IsZero() && !e.Time.Before(f.until.Time):
		return true
	case f.member != "" && e.To != f.member && e.Requester != f.member:
		return true
	}
	return f.table != "" && !slices.ContainsFunc(e.Tables, func(t string) bool { return sqltree.Same(t, f.table) })
}

// timeFlag is a moment, which can also be given by its age.
type timeFlag struct{ time.Time }

func (*timeFlag) String() string { return "" }
func (*timeFlag) Type() string   { return "TIME" }

func (t *timeFlag) Set(text string) error {
	var age ttlFlag
	if age.Set(text) == nil {
		t.Time = time.Now().Add(-time.Duration(age))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			t.Time = moment
			return nil
		}
	}
	return errors.New("it is neither an age such as 90m or 7d, nor a time such as 2026-03-01 or 2026-03-01T08:00")
}
