// Command dist builds a release of edged.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/dist"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(int(fault.From(err).Kind))
	}
}

func newCommand() *cobra.Command {
	opts := dist.Options{Log: os.Stderr}
	cmd := &cobra.Command{
		Use:           "dist",
		Short:         "Build edged's tarballs, Debian packages and checksums",
		Example:       "  dist --version 1.2.0\n  dist --targets arm64",
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return dist.Build(cmd.Context(), opts) },
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fault.New(fault.Invalid, "%v", err).Fix("See `dist --help`.")
	})
	set := cmd.Flags()
	set.StringVar(&opts.Output, "output", "dist", "the `DIR` for the files; an earlier release there is replaced")
	set.StringVar(&opts.Version, "version", "", "a `VERSION` such as 1.2.0 (default from git's tags)")
	set.StringVar(&opts.Maintainer, "maintainer", "edged <edged@example.invalid>", "the packages' `CONTACT`")
	set.StringSliceVar(&opts.Targets, "targets", nil, "`NAMES` among "+strings.Join(dist.Targets(), ", ")+" (default all)")
	return cmd
}
