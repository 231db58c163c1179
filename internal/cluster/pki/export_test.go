package pki

import (
	"slices"
	"strings"
	"testing"
)

func TestEverySlipInAnExportIsCaught(t *testing.T) {
	text := Export(clusterKey)
	if got, err := ParseExport(strings.ToUpper(text[:30]) + "\r\n" + text[30:] + "\n"); err != nil || got != clusterKey {
		t.Fatal(err)
	}
	for i := range text {
		for _, slip := range []string{text[:i], text[:i] + text[i+1:], text[:i] + "7" + text[i+1:]} {
			if slip != text {
				_, err := ParseExport(slip)
				wantError(t, err, "damaged")
			}
		}
	}
	_, err := ParseExport(token.Encode())
	wantError(t, err, "join token")
	_, err = ParseExport(sealText(ExportPrefix, []byte{exportVersion + 1}))
	wantError(t, err, "newer edged")
}

func FuzzParseExport(f *testing.F) {
	f.Add([]byte(Export(clusterKey)))
	f.Add(append([]byte{exportVersion}, clusterKey[:]...))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second form has a good checksum, and so reaches the parser behind it.
		for _, text := range []string{string(data), sealText(ExportPrefix, slices.Clone(data))} {
			plain := strings.ToLower(strings.Join(strings.Fields(text), ""))
			if got, err := ParseExport(text); err == nil && Export(got) != plain {
				t.Errorf("%q reads as %q", text, Export(got))
			}
		}
	})
}
