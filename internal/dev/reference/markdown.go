package reference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commonFlags are described once, for all the commands that have them with the same meaning.
var commonFlags = []string{"dir", "format", "node"}

// Markdown returns one page on all commands. It names regenerate as the way to write it again.
func Markdown(root *cobra.Command, regenerate string) string {
	p := page{common: commonUsages(root)}
	p.paragraph("# Commands")
	p.paragraph("<!-- Generated from the commands' help. DO NOT EDIT. -->")
	p.paragraph("This page is generated from each command's `--help`, as the man pages are. To change it, change the help and run `%s`.", regenerate)
	p.paragraph("%s", markdownOf(root))
	p.paragraph("Many commands take these flags:")
	p.flagTable(p.common)
	p.contents(root)
	for _, cmd := range documented(root)[1:] {
		// Cobra's own text on each shell is long, and the parent says what matters.
		if cmd.Parent().Name() != "completion" {
			p.command(cmd)
		}
	}
	return strings.TrimSuffix(p.text.String(), "\n")
}

// commonUsages returns each of the commonFlags, as most commands have it.
func commonUsages(root *cobra.Command) (flags []*pflag.Flag) {
	for _, name := range commonFlags {
		var commonest *pflag.Flag
		counts := map[string]int{}
		for _, cmd := range documented(root) {
			flag := cmd.LocalFlags().Lookup(name)
			if flag == nil {
				continue
			}
			counts[flag.Usage]++
			if commonest == nil || counts[flag.Usage] > counts[commonest.Usage] {
				commonest = flag
			}
		}
		if commonest != nil {
			flags = append(flags, commonest)
		}
	}
	return flags
}

type page struct {
	text   strings.Builder
	common []*pflag.Flag
}

func (p *page) paragraph(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n\n", args...) }

func (p *page) contents(root *cobra.Command) {
	for _, group := range append(slices.Clone(root.Groups()), &cobra.Group{Title: "Other"}) {
		rows := []string{"| " + strings.TrimSuffix(group.Title, ":") + " | |", "|---|---|"}
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				rows = append(rows, fmt.Sprintf("| [`%s`](#%[1]s) | %s |", cmd.Name(), escape(cmd.Short)))
			}
		}
		p.paragraph("%s", strings.Join(rows, "\n"))
	}
}

func (p *page) command(cmd *cobra.Command) {
	path := strings.Fields(cmd.CommandPath())[1:]
	p.paragraph("#%s %s", strings.Repeat("#", len(path)), strings.Join(path, " "))
	if usage := cmd.Parent().CommandPath() + " " + cmd.Use; usage != cmd.CommandPath() {
		p.paragraph("`%s`", usage)
	}
	p.paragraph("%s", markdownOf(cmd))
	p.paragraph("%s", fenced("sh", cmd.Example))

	var own []*pflag.Flag
	var common []string
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		switch {
		case flag.Hidden || flag.Name == "help":
		case slices.ContainsFunc(p.common, func(c *pflag.Flag) bool { return c.Name == flag.Name && c.Usage == flag.Usage }):
			common = append(common, "`--"+flag.Name+"`")
		default:
			own = append(own, flag)
		}
	})
	p.flagTable(own)
	if len(common) > 0 {
		p.paragraph("Common flags: %s.", strings.Join(common, ", "))
	}
}

func (p *page) flagTable(flags []*pflag.Flag) {
	if len(flags) == 0 {
		return
	}
	rows := []string{"| Flag | Meaning |", "|---|---|"}
	for _, flag := range flags {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default `" + flag.DefValue + "`)"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s |", name, escape(usage)))
	}
	p.paragraph("%s", strings.Join(rows, "\n"))
}
