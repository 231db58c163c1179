package shell

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/disk"
)

const (
	// maxHistory entries are recalled. The file is cut back to those once it has twice as many.
	maxHistory = 1000
	// A longer entry than maxSaved is recalled only until the shell ends.
	maxSaved = 64 << 10
)

// history is the editor's. Its file has a JSON string on each line and is appended to, so that shells can share it.
type history struct {
	// path is empty if nothing is saved.
	path    string
	entries []string
}

// historyPath is the person's own, since the member's folder may belong to the service.
func historyPath() (string, error) {
	if path, set := os.LookupEnv("EDGED_HISTORY"); set {
		return path, nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "edged", "history"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "edged", "history"), err
}

// load takes the file's entries, and has later ones saved there.
func (h *history) load(path string) error {
	if path == "" || path == os.DevNull {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, errors.New(path+" is not a plain file"))
	}
	// A query's literals may be as private as the data.
	if err := file.Chmod(0o600); err != nil {
		return err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	var intact [][]byte
	for line := range bytes.Lines(text) {
		var entry string
		if json.Unmarshal(line, &entry) == nil { // A power cut may have torn one.
			intact, h.entries = append(intact, line), append(h.entries, markControls(entry))
		}
	}
	old := max(len(intact)-maxHistory, 0)
	h.path, h.entries = path, h.entries[old:]
	if old >= maxHistory {
		return disk.Replace(path, bytes.Join(intact[old:], nil))
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

// Write saves an entry, unless it begins with a space.
func (h *history) Write(entry string) (int, error) {
	h.entries = append(h.entries, strings.TrimRight(entry, " \t\n"))
	if h.path == "" || len(entry) > maxSaved || strings.HasPrefix(entry, " ") {
		return h.Len(), nil
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return h.Len(), err
	}
	lines := json.NewEncoder(file)
	lines.SetEscapeHTML(false)
	return h.Len(), errors.Join(lines.Encode(h.entries[h.Len()-1]), file.Close())
}

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= h.Len() {
		return "", errors.New("there is no such entry")
	}
	return h.entries[i], nil
}

func (h *history) Len() int  { return len(h.entries) }
func (h *history) Dump() any { return h.entries }
