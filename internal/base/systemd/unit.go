// Package systemd runs a node as a system service: the one unit that the package
// and `edged service install` both set up, its user, and what the daemon tells systemd.
package systemd

import (
	"embed"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/edged/edged/internal/base/fault"
)

// DefaultDir is the service's folder, unless it was installed with another.
const DefaultDir = "/var/lib/edged"

// Where the package has its files, and where [Service.Install] puts them.
const (
	PackagedProgram = "/usr/bin/edged"
	PackagedUnit    = "/lib/systemd/system/" + unitName
	LocalProgram    = "/usr/local/bin/edged"
	LocalUnit       = "/etc/systemd/system/" + unitName
)

const unitName = "edged.service"

var (
	//go:embed edged.service setup.sh
	files embed.FS

	// plainPath needs no quoting in a unit or in a shell, whose rules differ.
	plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_.+-]+)+$`)
)

// Service is a program that runs the node in a folder.
type Service struct{ program, dir string }

// Packaged is the service that the package sets up.
var Packaged = Service{PackagedProgram, DefaultDir}

// Local returns the service that [Service.Install] sets up for a folder.
func Local(dir string) (Service, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Service{}, err
	}
	const remedy = "Leave out --dir, or name a folder such as /srv/edged."
	if !plainPath.MatchString(dir) {
		return Service{}, fault.New(fault.Invalid, "the service's folder is %q, and its names may have only ASCII letters, digits and _.+-", dir).Fix(remedy)
	}
	if Hidden(dir) {
		return Service{}, fault.New(fault.Invalid, "the service cannot see %s, since it has temporary folders of its own", dir).Fix(remedy)
	}
	return Service{LocalProgram, dir}, nil
}

// Hidden reports whether the unit keeps an absolute path from the daemon.
func Hidden(path string) bool {
	return strings.HasPrefix(path+"/", "/tmp/") || strings.HasPrefix(path+"/", "/var/tmp/")
}

// Dir returns the node's folder.
func (s Service) Dir() string { return s.dir }

// Unit returns the text of the unit file.
func (s Service) Unit() string { return s.fill(unitName) }

// Setup returns shell commands that make the service's user and folder.
func (s Service) Setup() string { return s.fill("setup.sh") }

func (s Service) fill(name string) string {
	var text strings.Builder
	if err := template.Must(template.ParseFS(files, name)).Execute(&text, struct{ Program, Dir string }{s.program, s.dir}); err != nil {
		panic(err) // the templates are built in
	}
	return text.String()
}
