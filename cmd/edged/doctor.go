package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/doctor"
	"github.com/edged/edged/internal/cli/doctor/diagnosis"
)

var findingColumns = []render.Column{{Name: "check"}, {Name: "result"}, {Name: "finding"}, {Name: "remedy"}}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this node and its machine, and say what to mend",
		Long: `Check the state, the config, the daemon, the ports, the listeners and their
certificate, mDNS, the path to each peer, the clock, the disk, the memory, the
temperature and each table's files, and give a remedy for each problem. It
changes nothing. The daemon need not run; without it, the tables are loaded as
it would load them, which takes as long.

Each result is ok, warning or failed. The exit code is 1 if any is failed.`,
		Example: `  sudo edged doctor
  edged doctor --format json`,
		Args: cobra.NoArgs,
	}
	dirFlag, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		facts, err := doctor.Examine(cmd.Context(), dir)
		if err != nil {
			return err
		}
		findings := diagnosis.Judge(facts)
		if err := printFindings(cmd.OutOrStdout(), *format, findings); err != nil {
			return err
		}
		failed := 0
		for _, f := range findings {
			if f.Result == diagnosis.Failed {
				failed++
			}
		}
		if failed > 0 {
			return fault.New(fault.Failed, "%d of %d checks failed", failed, len(findings)).Fix("Start with the remedy of the first, which may mend the others.")
		}
		return nil
	}
	return cmd
}

// printFindings puts a remedy below its finding in a table, which has no room for it beside.
func printFindings(w io.Writer, format render.Format, findings []diagnosis.Finding) error {
	columns := findingColumns
	if format == render.Table {
		columns = columns[:3]
	}
	var rows []render.Row
	for _, f := range findings {
		row := render.Row{&f.Check, new(string(f.Result)), &f.Text, nil}
		if f.Remedy != "" {
			row[3] = &f.Remedy
		}
		rows = append(rows, row[:len(columns)])
		if format == render.Table && f.Remedy != "" {
			rows = append(rows, render.Row{new(""), new(""), new("→ " + f.Remedy)})
		}
	}
	return render.All(w, format, columns, rows)
}
