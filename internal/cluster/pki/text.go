package pki

import (
	"encoding/base32"
	"strings"

	"github.com/edged/edged/internal/base/checksum"
)

// MaxText is the most bytes in the text of a token or of an exported key.
const MaxText = 4 << 10

// One case and no punctuation: the text survives a shell, a URL and being read aloud.
var textEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func sealText(prefix string, b []byte) string {
	return prefix + textEncoding.EncodeToString(checksum.IEEE.Seal(b))
}

// openText returns one byte at least, if the checksum holds. It forgives letter
// case, and the white space that a wrapped line leaves in a pasted text.
func openText(prefix, text string) ([]byte, bool) {
	if len(text) > MaxText {
		return nil, false
	}
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	b, err := textEncoding.DecodeString(strings.TrimPrefix(text, prefix))
	if err != nil || len(b) <= checksum.Size {
		return nil, false
	}
	// Comparing texts also catches a slip in the last letter's unused bits.
	b = b[:len(b)-checksum.Size]
	return b, sealText(prefix, b) == text
}
