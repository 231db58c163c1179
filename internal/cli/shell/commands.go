package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
)

var errQuit = errors.New("quit")

// backslashCommand is one of the shell's own.
type backslashCommand struct {
	// names has its own, and then those that it has in other shells.
	names       []string
	args, about string
	// choices, if there are any, are all that may follow it.
	choices []string
	run     func(ctx context.Context, arg string) error
}

func (s *Session) commands() []backslashCommand {
	return []backslashCommand{
		{names: []string{"tables", "dt"}, about: "List the tables and streams", run: s.describe},
		{names: []string{"describe", "d", "schema"}, args: "NAME", about: "List a table's columns, and who may read each", run: s.describe},
		{names: []string{"explain"}, args: "[analyze] [SQL]", about: "Show the plan of a query, or of the last one", run: s.explain},
		{names: []string{"format", "mode"}, args: "FORMAT", about: "Print rows as " + strings.Join(output.Formats, ", "), choices: output.Formats, run: s.setFormat},
		s.setting("timing", "on", "off", &s.timing, "Say how long each query took"),
		s.setting("partial", "on", "off", &s.allowPartial, "Leave out the shards that cannot be reached"),
		s.setting("from", "start", "now", &s.fromStart, "Begin a continuous query with the retained events, or not"),
		s.setting("final", "on", "off", &s.final, "Have a continuous query wait for every source, and never revise"),
		{names: []string{"help", "?", "h"}, about: "Show this", run: s.help},
		{names: []string{"quit", "q", "exit"}, about: "Leave", run: func(context.Context, string) error { return errQuit }},
	}
}

func (s *Session) command(ctx context.Context, line string) error {
	name, arg := firstWord(line)
	for _, c := range s.commands() {
		if !slices.Contains(c.names, name) {
			continue
		}
		if c.choices != nil && arg != "" && !slices.Contains(c.choices, arg) {
			return fault.New(fault.Invalid, `\%s does not take %.40q`, name, arg).Fix("Give one of %s.", strings.Join(c.choices, ", "))
		}
		return c.run(ctx, arg)
	}
	return fault.New(fault.Invalid, `there is no command \%.40s`, name).Fix(`\help lists them.`)
}

// setting returns the command for a switch. With no argument it toggles.
func (s *Session) setting(name, yes, no string, value *bool, about string) backslashCommand {
	set := func(_ context.Context, arg string) error {
		now := no
		*value = arg == yes || arg == "" && !*value
		if *value {
			now = yes
		}
		s.confirm(name, now)
		return nil
	}
	return backslashCommand{names: []string{name}, args: yes + "|" + no, about: about, choices: []string{yes, no}, run: set}
}

func (s *Session) setFormat(_ context.Context, name string) (err error) {
	if name != "" {
		err = s.format.Set(name)
	}
	s.confirm("format", s.format.String())
	return err
}

func (s *Session) confirm(setting, value string) {
	if s.interactive {
		output.Tell(s.stderr, `\%s is %s.`, setting, value)
	}
}

func (s *Session) describe(ctx context.Context, name string) error {
	tables, err := s.listTables(ctx)
	if err != nil {
		return err
	}
	if name == "" {
		return output.Tables(s.stdout, s.stderr, s.format, tables)
	}
	return output.Columns(s.stdout, s.stderr, s.format, tables, Unquote(name))
}

func (s *Session) explain(ctx context.Context, sql string) error {
	req := api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: sql, AllowPartial: s.allowPartial}}
	if first, rest := firstWord(sql); first == "analyze" || first == "analyse" {
		req.Analyze, req.SQL = true, rest
	}
	if req.SQL == "" {
		req.SQL = s.last
	}
	s.last = req.SQL
	if req.SQL == "" {
		return fault.New(fault.Invalid, "there is no query to explain").Fix(`Run one first, or give it after \explain.`)
	}
	plan, err := s.service.Explain(ctx, req)
	if err != nil {
		return err
	}
	output.Warn(s.stderr, plan.Warnings...)
	return output.PlanTree(s.stdout, plan)
}

func (s *Session) help(context.Context, string) error {
	output.Tell(s.stderr, "%s", Help())
	return nil
}

// Help lists the shell's commands and keys.
func Help() string {
	var list strings.Builder
	for _, c := range new(Session).commands() {
		fmt.Fprintf(&list, "  %-25s %s\n", fmt.Sprintf(`\%s %s`, c.names[0], c.args), c.about)
	}
	return list.String() + `
A statement ends at a semicolon. One with a window runs until Ctrl-C.
Tab completes names, Up recalls, Ctrl-R searches, and Alt-Enter adds a line.
Ctrl-C cancels a query on every node, and Ctrl-D leaves.`
}
