package dist

import (
	"archive/tar"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/klauspost/compress/gzip"

	"github.com/edged/edged/internal/base/systemd"
)

//go:embed debian
var debian embed.FS

// entry is a file of an archive.
type entry struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// readFiles returns all the files at or below the roots.
func readFiles(files fs.FS, roots ...string) (entries []entry, err error) {
	for _, root := range roots {
		err := fs.WalkDir(files, root, func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, name)
			entries = append(entries, entry{name, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// under returns the entries within a folder.
func under(dir string, entries []entry) []entry {
	moved := slices.Clone(entries)
	for i := range moved {
		moved[i].name = path.Join(dir, moved[i].name)
	}
	return moved
}

// contents returns the binary and the manual, under the names given.
func (r release) contents(binary, programName, manualDir string) ([]entry, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	manual, err := readFiles(os.DirFS(r.source), "docs", "README.md")
	return append([]entry{{programName, 0o755, program}}, under(manualDir, manual)...), err
}

func (r release) tarball(t target, binary string) error {
	top := "edged_" + r.version + "_linux_" + t.name
	entries, err := r.contents(binary, top+"/edged", top)
	if err != nil {
		return err
	}
	scripts, err := completions(top+"/completions/edged.bash", top+"/completions/_edged", top+"/completions/edged.fish")
	if err != nil {
		return err
	}
	entries = slices.Concat(entries, scripts, under(top+"/man/man1", r.manPages))
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: int64(e.mode), Size: int64(len(e.content)), ModTime: r.date, Uname: "root", Gname: "root"}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), zip.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.output, top+".tar.gz"), packed.Bytes(), 0o666)
}

// control is what the templates in the folder debian are filled with.
type control struct {
	Version, Architecture, Maintainer, Depends string
	// Size is in KiB.
	Size int
	SQL  bool
	// Setup is shell commands, and Local the files of `edged service install`.
	Setup, LocalUnit, LocalProgram string
}

func (c control) entries() (entries []entry, err error) {
	templates, err := template.ParseFS(debian, "debian/*")
	if err != nil {
		return nil, err
	}
	for _, t := range templates.Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, c); err != nil {
			return nil, err
		}
		mode := fs.FileMode(0o755)
		if t.Name() == "control" {
			mode = 0o644
		}
		entries = append(entries, entry{"DEBIAN/" + t.Name(), mode, text.Bytes()})
	}
	return entries, nil
}

// deb lays the package out under root, and has dpkg-deb pack it.
func (r release) deb(ctx context.Context, t target, binary string, depends []string, root string) error {
	entries, err := r.contents(binary, systemd.PackagedProgram, "/usr/share/doc/edged")
	if err != nil {
		return err
	}
	forShells, err := completions("/usr/share/bash-completion/completions/edged", "/usr/share/zsh/vendor-completions/_edged", "/usr/share/fish/vendor_completions.d/edged.fish")
	if err != nil {
		return err
	}
	manPages, err := gzipped(r.manPages)
	if err != nil {
		return err
	}
	entries = slices.Concat(entries, forShells, under("/usr/share/man/man1", manPages))
	entries = append(entries, entry{systemd.PackagedUnit, 0o644, []byte(systemd.Packaged.Unit())})
	c := control{
		Version: debianVersion(r.version), Architecture: t.debian, Maintainer: r.maintainer, SQL: t.triplet != "",
		Depends: strings.Join(append(depends, "passwd"), ", "),
		Setup:   systemd.Packaged.Setup(), LocalUnit: systemd.LocalUnit, LocalProgram: systemd.LocalProgram,
	}
	for _, e := range entries {
		c.Size += len(e.content)/1024 + 1
	}
	scripts, err := c.entries()
	if err != nil {
		return err
	}
	if err := lay(root, append(entries, scripts...)); err != nil {
		return err
	}
	name := fmt.Sprintf("edged_%s_%s.deb", r.version, t.debian)
	// xz would take most of a minute for each package, and longer to unpack on a board.
	cmd := exec.CommandContext(ctx, "dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, filepath.Join(r.output, name))
	cmd.Env = append(os.Environ(), r.dateVariable())
	_, err = run(cmd)
	return err
}

// lay writes files with their own modes, and folders open to all, whatever the umask.
func lay(root string, entries []entry) error {
	for _, e := range entries {
		name := filepath.Join(root, e.name)
		err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, e.content, e.mode), os.Chmod(name, e.mode))
		for dir := filepath.Dir(name); dir != filepath.Dir(root); dir = filepath.Dir(dir) {
			err = errors.Join(err, os.Chmod(dir, 0o755))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
