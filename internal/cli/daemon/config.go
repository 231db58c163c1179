package daemon

import (
	"path/filepath"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/config"
)

// ConfigIsStale reports whether a folder's edged.toml was edited after the daemon, whose
// status is given, last tried to read it. It is false if this user cannot read the file.
func ConfigIsStale(dir string, status api.Status) bool {
	if status.ConfigDigest == "" || status.ConfigProblem != "" { // a user, or a failed reload, which has its own warning
		return false
	}
	path := filepath.Join(dir, config.FileName)
	text, err := tomlfile.Read(path)
	if err != nil {
		return false
	}
	edited, err := config.Parse(path, text)
	return err != nil || edited.Digest != status.ConfigDigest
}
