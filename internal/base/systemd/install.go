package systemd

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
)

var workingDirectory = regexp.MustCompile(`(?m)^WorkingDirectory=(.+)$`)

// InstalledDir returns the folder of the service that [Service.Install] last set up, or the default.
func InstalledDir() string {
	unit, _ := os.ReadFile(LocalUnit) // there may be none
	if match := workingDirectory.FindSubmatch(unit); match != nil {
		return string(match[1])
	}
	return DefaultDir
}

// Booted reports whether systemd is running, as it is not in an image that is being built.
func Booted() bool { return exists("/run/systemd/system") }

// Active reports whether the service is running or starting.
func Active() bool {
	state, _ := exec.Command("systemctl", "is-active", unitName).Output() // it exits 0 only if active
	return slices.Contains([]string{"active", "activating", "reloading"}, strings.TrimSpace(string(state)))
}

// Install copies this program into place, and sets the service up and enables it.
// To do so again upgrades it. The service is then to be restarted.
func (s Service) Install() error {
	if err := mayChange("install"); err != nil {
		return err
	}
	if exists(PackagedUnit) {
		return fault.New(fault.Invalid, "the package edged has already set the service up").Fix("To upgrade, install a newer package with apt.")
	}
	if err := suits(s.dir); err != nil {
		return err
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	if err := run("sh", "-ec", s.Setup()); err != nil {
		return fault.New(fault.Failed, "cannot make the user %s and its folder: %v", Account, err).Fix("Mend that, and run this again.")
	}
	if err := place(s.program, self, 0o755); err != nil {
		return err
	}
	if err := place(LocalUnit, strings.NewReader(s.Unit()), 0o644); err != nil {
		return err
	}
	return systemctl("enable", unitName) // which also makes systemd read the unit again
}

// Restart starts the service anew, and returns once it is ready.
func Restart() error { return systemctl("restart", unitName) }

// Uninstall stops the service, and removes its unit and its program. The folder
// stays, and so does the user who owns it.
func Uninstall() error {
	if err := mayChange("uninstall"); err != nil {
		return err
	}
	switch {
	case exists(PackagedUnit):
		return fault.New(fault.Invalid, "the service belongs to the package edged").Fix("Run `sudo apt remove edged`, which keeps the state.")
	case !exists(LocalUnit):
		return fault.New(fault.Invalid, "the service is not installed").Fix("There is nothing to remove.")
	}
	if Booted() {
		if err := systemctl("stop", unitName); err != nil {
			return err
		}
	}
	if err := systemctl("disable", unitName); err != nil {
		return err
	}
	if err := errors.Join(os.Remove(LocalUnit), os.RemoveAll(LocalProgram)); err != nil || !Booted() {
		return err
	}
	return systemctl("daemon-reload")
}

func mayChange(verb string) error {
	if os.Geteuid() != 0 {
		return fault.New(fault.Invalid, "only root can %s the service", verb).Fix("Run the command with sudo.")
	}
	if _, err := exec.LookPath("systemctl"); err != nil {
		return fault.New(fault.Failed, "this machine has no systemd").Fix("Have its own service manager run `edged run`.")
	}
	return nil
}

// suits refuses a folder that the service could not reach, and one that holds
// other things than a node, since all of it is given to the service's user.
func suits(dir string) error {
	const remedy = "Name a new folder, such as /srv/edged, or leave out --dir."
	for above := filepath.Dir(dir); above != "/"; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil && info.Mode()&0o001 == 0 && !Owns(above) {
			return fault.New(fault.Invalid, "the service could not reach %s, since %s is closed to other users", dir, above).Fix(remedy)
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Invalid, "cannot use %s: %v", dir, fault.Reason(err)).Fix(remedy)
	}
	foreign := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "edged.toml" && e.Name() != "lost+found" })
	if foreign && dir != DefaultDir && !Owns(dir) && !exists(filepath.Join(dir, "state", "identity")) {
		return fault.New(fault.Invalid, "%s holds other files and no node, and the service would become their owner", dir).Fix(remedy)
	}
	return nil
}

// place replaces a file in one step, so that neither a power cut nor a program
// that is running from it meets half of one.
func place(path string, content io.Reader, mode fs.FileMode) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".edged-*")
	if err == nil {
		defer os.Remove(temp.Name())
		_, err = io.Copy(temp, content)
		err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close())
	}
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return fault.New(fault.Failed, "cannot write %s: %v", path, err).Fix("Check that the disk has room and is writable.")
	}
	return nil
}

func systemctl(args ...string) error {
	if err := run("systemctl", args...); err != nil {
		return fault.New(fault.Failed, "`systemctl %s` failed: %v", strings.Join(args, " "), err).Fix("See `sudo edged doctor`, and `sudo journalctl -u edged`.")
	}
	return nil
}

// run returns the first line that a program printed as the cause of its failure.
func run(program string, args ...string) error {
	out, err := exec.Command(program, args...).CombinedOutput()
	if line, _, _ := bytes.Cut(out, []byte("\n")); err != nil && len(line) > 0 {
		return errors.New(strings.TrimSuffix(string(line), "."))
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
