package keyfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/pki"
)

func TestAnExportedKeyIsReadAsAnEditorSavesIt(t *testing.T) {
	key := pki.PrivateKey{7}
	text, path := pki.Export(key), filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte("\ufeff"+strings.ToUpper(text[:30])+"\r\n"+text[30:]+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	saved, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := pki.ParseExport(saved); err != nil || got != key {
		t.Errorf("it is another key, or %v", err)
	}
}
