package runner

import (
	"context"
	"errors"

	"github.com/edged/edged/internal/config"
)

// Command runs a declared command.
func Command(ctx context.Context, c config.Command, dir, scratch string, call Call) error {
	return errors.ErrUnsupported
}

// Installed returns why the program cannot be found or run, or nil.
func Installed(c config.Command, dir string) error { return errors.ErrUnsupported }
