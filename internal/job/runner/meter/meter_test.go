package meter

import (
	"strings"
	"testing"
)

// What a metered module does when it runs is tested in package runner.

const (
	oneFunction = "\x01\x04\x01\x60\x00\x00" + "\x03\x02\x01\x00"
	onePage     = "\x05\x03\x01\x00\x01"
	billions    = "\xff\xff\xff\xff\x0f"
)

var claims = map[string]string{
	"types":      "\x01\x05" + billions,
	"parameters": "\x01\x07\x01\x60" + billions,
	"a name":     "\x07\x06\x01" + billions,
	"elements":   "\x09\x08\x01\x01\x00" + billions,
	"data":       "\x0b\x07\x01\x01" + billions,
	"a table":    "\x04\x08\x01\x70\x00" + billions,
	"locals":     oneFunction + "\x0a\x0a\x01\x08\x01" + billions + "\x7f\x0b",
}

func TestLengthsAreCheckedBeforeWazeroAllocates(t *testing.T) {
	for name, sections := range claims {
		if _, err := Rewrite([]byte(header + onePage + sections)); err == nil {
			t.Errorf("billions of %s were taken", name)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(oneFunction + "\x0a\x09\x01\x07\x00\x03\x40\x0c\x00\x0b\x0b")
	for _, sections := range claims {
		f.Add(sections)
	}
	f.Fuzz(func(t *testing.T, sections string) {
		if out, err := Rewrite([]byte(header + onePage + sections)); err == nil && !strings.Contains(string(out), Stop) {
			t.Error("the module has no meter")
		}
	})
}
