package daemon

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
)

// ConfigIsStale reports whether a folder's edged.toml was edited or removed after the daemon, whose
// status is given, last tried to read it. It is false if this user cannot read the file.
func ConfigIsStale(dir string, status api.Status) bool {
	if status.ConfigDigest == "" || status.ConfigProblem != "" { // a user, or a failed reload, which has its own warning
		return false
	}
	path := filepath.Join(dir, config.FileName)
	edited, err := config.Load(path)
	if err != nil { // The daemon accepted its own, so a file that can be read is another.
		return unix.Access(path, unix.R_OK) == nil
	}
	return edited.Digest != status.ConfigDigest
}
