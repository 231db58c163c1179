package main

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// callsIn returns the arguments of each run of edged in a shell's script, even under sudo, ssh or $().
func callsIn(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, strings.Trim(script[word.Pos().Offset():word.End().Offset()], `"'`))
		}
		if i := slices.IndexFunc(words, func(word string) bool { return path.Clean(word) == "edged" }); i >= 0 {
			calls = append(calls, words[i+1:])
		}
	}
	return calls, nil
}

// parse does all that comes before a command runs, and returns its path.
func parse(args []string) (string, error) {
	cmd, rest, err := newRootCommand().Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil && !cmd.Runnable() {
		err = fmt.Errorf("%s does nothing by itself", cmd.CommandPath())
	}
	return cmd.CommandPath(), errors.Join(err, cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for cmd := range commandsUnder(newRootCommand()) {
		if cmd.Hidden {
			continue
		}
		var help strings.Builder
		cmd.SetOut(&help)
		must(t, cmd.Help())
		calls, err := callsIn(cmd.Example)
		shown := false
		for _, args := range calls {
			ran, err := parse(args)
			shown = shown || strings.HasPrefix(ran+" ", cmd.CommandPath()+" ")
			if err != nil {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), args, err)
			}
		}
		if err != nil || !shown || !strings.Contains(help.String(), cmd.Example) {
			t.Errorf("%s shows no example of itself: %v", cmd.CommandPath(), err)
		}
	}
}

func TestAWrongExampleIsCaught(t *testing.T) {
	for _, example := range []string{"edged peer", "sudo ./edged peers --fromat csv", "x=$(edged invite)", "edged token lst", "edged", "edged peers --format xml", "edged query SELECT 1"} {
		calls, err := callsIn(example)
		must(t, err)
		if _, err := parse(calls[0]); err == nil {
			t.Errorf("%s passes", example)
		}
	}
}
