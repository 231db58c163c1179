package main

import (
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/shell"
	"github.com/edged/edged/internal/query"
)

// statementFlags say where a command's SQL comes from, and how to run it.
type statementFlags struct {
	file         string
	allowPartial bool
}

func addStatementFlags(cmd *cobra.Command) *statementFlags {
	s := new(statementFlags)
	cmd.Flags().StringVarP(&s.file, "file", "f", "", "read the SQL from `FILE`, or from standard input for -")
	cmd.Flags().BoolVar(&s.allowPartial, "allow-partial", false, "leave out the shards that cannot be reached, and name them")
	return s
}

func (s *statementFlags) request(cmd *cobra.Command, args []string) (req api.QueryRequest, err error) {
	req.AllowPartial = s.allowPartial
	switch {
	case len(args) > 0 && s.file != "":
		return req, fault.New(fault.Invalid, "there is both SQL and a file of it").Fix("Give one or the other.")
	case len(args) > 0:
		req.SQL = args[0]
	case s.file == "" && output.IsTerminal(cmd.InOrStdin()):
		return req, fault.New(fault.Invalid, "there is no SQL to run").Fix("Give it as an argument, or name a file with -f.")
	case s.file == "" || s.file == "-":
		req.SQL, err = readSQL(cmd.InOrStdin())
	default:
		var file *os.File
		file, err = os.Open(s.file)
		if err == nil {
			defer file.Close()
			req.SQL, err = readSQL(file)
		}
	}
	switch {
	case err != nil:
		return req, fault.New(fault.Invalid, "cannot read the SQL: %v", err).Fix("Name a text file that holds one SELECT.")
	case len(req.SQL) > query.MaxSQL:
		return req, query.ErrTooLong
	case !utf8.ValidString(req.SQL):
		return req, shell.ErrNotUTF8
	}
	return req, nil
}

func readSQL(r io.Reader) (string, error) {
	text, err := charset.ReadAll(r, query.MaxSQL+1)
	return string(text), err
}
