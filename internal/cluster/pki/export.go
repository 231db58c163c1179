package pki

import (
	"github.com/edged/edged/internal/base/fault"
)

// ExportPrefix begins the text of an exported cluster key.
const ExportPrefix = "edged-key-"

const exportVersion = 1

// Export returns a cluster key as one line of text. It is not encrypted.
func Export(cluster PrivateKey) string {
	return sealText(ExportPrefix, append([]byte{exportVersion}, cluster[:]...))
}

// ParseExport reads what [Export] wrote. Its errors never quote the text.
func ParseExport(text string) (PrivateKey, error) {
	const remedy = "Give all of what `edged key export` printed."
	if _, err := ParseToken(text); err == nil {
		return PrivateKey{}, fault.New(fault.Invalid, "that is a join token, and not an exported key").Fix(remedy)
	}
	b, ok := openText(ExportPrefix, text)
	if ok && b[0] > exportVersion {
		return PrivateKey{}, fault.New(fault.Invalid, "the key was exported by a newer edged").Fix("Upgrade edged on this machine.")
	}
	if !ok || b[0] != exportVersion || len(b) != 1+len(PrivateKey{}) {
		return PrivateKey{}, fault.New(fault.Invalid, "the exported key is damaged or cut short").Fix(remedy)
	}
	return PrivateKey(b[1:]), nil
}
