package docker

import (
	"archive/tar"
	"debug/elf"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"

	"github.com/edged/edged/internal/base/fault"
)

// Image is the name of the image that a written Compose file runs. Its registry is
// the machine itself, so that if the image is missing no stranger's is pulled.
const Image = "localhost/edged-testbed"

// What a written Compose file and the edged in its shaper's container agree on.
const (
	// ShaperBackend is the testbed's back end in that container. Its hosts are the
	// other containers, which lend it their devices.
	ShaperBackend = "sockets"
	// NodesDir is where that container has each node's volume.
	NodesDir = "/nodes"
	// TopologyVariable is the environment variable that holds its topology.
	TopologyVariable = "EDGED_TOPOLOGY"
)

const binDir = "/usr/local/bin"

// Build makes an image from scratch, out of edged, other programs of this machine,
// and the shared libraries that they load.
func Build(image, edged string, programs []string) error {
	files := map[string]string{} // where each file of the image is on this machine
	if err := addProgram(files, "edged", edged); err != nil {
		return err
	}
	for _, program := range programs {
		if err := addProgram(files, path.Base(program), program); err != nil {
			return err
		}
	}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { w.CloseWithError(pack(w, files)) }()
	_, err := Run(archive, "import", "--change", "ENV PATH="+binDir, "--", "-", image)
	return err
}

// library matches a line of ldd's that names a file.
var library = regexp.MustCompile(`(?m)^\s*(?:\S+ => )?(/.*) \(0x[0-9a-f]+\)$`)

func addProgram(files map[string]string, name, program string) error {
	source, err := exec.LookPath(program)
	var binary *elf.File
	if err == nil {
		binary, err = elf.Open(source)
	}
	if err != nil {
		return fault.New(fault.Invalid, "cannot put %s in the image: %v", program, err).Fix("Name a compiled program of this machine, and not a script.")
	}
	defer binary.Close()
	files[path.Join(binDir, name)] = source
	if !slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil
	}
	loaded, err := run(nil, []string{"ldd", source})
	if err != nil {
		return fault.From(err).Fix("Install ldd, and build %s for this machine.", name)
	}
	for _, match := range library.FindAllStringSubmatch(loaded, -1) {
		files[path.Clean(match[1])] = match[1]
	}
	return nil
}

func pack(w io.Writer, files map[string]string) error {
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := packFile(archive, name[1:], files[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}

func packFile(archive *tar.Writer, name, source string) error {
	f, err := os.Open(source)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, f)
	return err
}
