package files

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/tasks/internal/transfer"
)

// wasmHeader is the magic number and the version with which a module begins.
const wasmHeader = "\x00asm\x01\x00\x00\x00"

// OpenModule returns a stage's module.
func OpenModule(path string) (transfer.Source, error) {
	unreadable := func(err error) error {
		return fault.New(fault.Invalid, "cannot read the module %s: %v", path, fault.Reason(err)).Fix("Give a file that the daemon's user may read.")
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return transfer.Source{}, unreadable(err)
	case !info.Mode().IsRegular():
		return transfer.Source{}, fault.New(fault.Invalid, "the module %s is not a plain file", path)
	case info.Size() > runner.MaxModule:
		return transfer.Source{}, fault.New(fault.Invalid, "the module %s is larger than %d MiB", path, runner.MaxModule>>20).Fix("Build it without debugging symbols.")
	}
	f, err := os.Open(path)
	if err != nil {
		return transfer.Source{}, unreadable(err)
	}
	return transfer.NewSource(f, info.Size(), func() { f.Close() }), nil
}

// HashModule returns the SHA-256 by which workers know a module.
func HashModule(path string) (string, error) {
	src, err := OpenModule(path)
	if err != nil {
		return "", err
	}
	defer src.Close()
	hash, head := sha256.New(), make([]byte, len(wasmHeader))
	if _, err := io.ReadFull(io.TeeReader(src, hash), head); err != nil || string(head) != wasmHeader {
		return "", fault.New(fault.Invalid, "%s is not a WebAssembly module", path).Fix("Build one for WASI preview 1, as with GOOS=wasip1 GOARCH=wasm.")
	}
	_, err = io.Copy(hash, src)
	return hex.EncodeToString(hash.Sum(nil)), err
}
