// Package keyfile writes and reads a backup of the cluster key. An empty path is standard output or input.
package keyfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/privilege"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// Write puts the key in a new file that only its owner can read.
func Write(path, key string) error {
	if path == "" {
		return cannotWrite(write(os.Stdout, key))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Invalid, "%s is already there", path).Fix("Name a new file.")
	}
	if err != nil {
		return fault.New(fault.Invalid, "cannot create %s: %v", path, errors.Unwrap(err)).Fix("Name a file in a folder that you can write to.")
	}
	defer file.Close()
	err = write(file, key)
	if err == nil {
		err = disk.SyncDir(filepath.Dir(path))
	}
	if err != nil {
		_ = os.Remove(path) // Part of a key must not pass for a backup.
	}
	return cannotWrite(err)
}

func write(out *os.File, key string) error {
	info, err := out.Stat()
	isFile := err == nil && info.Mode().IsRegular()
	if isFile {
		_ = out.Chmod(0o600) // A shell makes it readable by all, and a USB stick may have no modes.
	}
	if _, err := fmt.Fprintln(out, key); err != nil || !isFile {
		return err
	}
	return out.Sync()
}

func cannotWrite(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Failed, "cannot write the key: %v", err).Fix("Check that the disk has room, and export it again.")
}

const readRemedy = "Name the file that `edged key export` wrote, or pipe it in."

// Read returns the text of a backup, unchecked.
func Read(path string) (string, error) {
	if path == "" {
		if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
			return "", fault.New(fault.Invalid, "there is no key to import").Fix(readRemedy)
		}
		return read(os.Stdin)
	}
	if _, err := pki.ParseExport(path); err == nil || len(path) > 64 && strings.HasPrefix(path, pki.ExportPrefix) {
		return "", fault.New(fault.Invalid, "the key cannot be an argument, which other users of the machine can see").Fix(readRemedy)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fault.New(fault.Invalid, "cannot read %s: %v", path, errors.Unwrap(err)).Fix(readRemedy)
	}
	defer file.Close()
	return read(file)
}

func read(in *os.File) (string, error) {
	data, err := charset.ReadAll(in, pki.MaxText+1)
	if err != nil {
		return "", fault.New(fault.Invalid, "cannot read %s: %v", in.Name(), errors.Unwrap(err)).Fix(readRemedy)
	}
	return string(data), nil
}

// Import gives the key to the node's daemon or, if none runs, to its folder. It returns the
// nodes that the daemon could not ask for the latest changes.
func Import(ctx context.Context, client *api.Client, key string) (unreached []string, err error) {
	outcome, err := client.ImportKey(ctx, api.ImportRequest{Key: key})
	if !errors.Is(err, api.ErrNoDaemon) {
		return outcome.Unreached, err
	}
	// Only after the key was read, since its file may be for root alone.
	if err := privilege.BecomeOwner(client.Dir()); err != nil {
		return nil, err
	}
	return nil, admission.ImportKey(state.Folder(client.Dir()), key)
}
