package checksum

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

// The sums of "123456789" are the check values that define each polynomial.
func TestTheStoredFormsNeverChange(t *testing.T) {
	const content = "123456789"
	for _, c := range []struct{ got, want string }{
		{string(IEEE.Seal([]byte(content))), content + "\xcb\xf4\x39\x26"},
		{string(Castagnoli.Seal([]byte(content))), content + "\x83\x92\x06\xe3"},
		{SealLine(content), "cbf43926 " + content},
		{string(SealJSON([]byte(content + "}"))), content + `,"crc":"cbf43926"}`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestEveryFormNoticesACutOrAFlippedBit(t *testing.T) {
	const content = `{"v":1,"name":"a b"}`
	var streamed bytes.Buffer
	if err := Castagnoli.SealTo(&streamed, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	for name, form := range map[string]struct {
		sealed []byte
		whole  func([]byte) bool
	}{
		"binary": {IEEE.Seal([]byte(content)), func(record []byte) bool {
			got, ok := IEEE.Open(record)
			return ok && string(got) == content
		}},
		"streamed": {streamed.Bytes(), func(record []byte) bool {
			section, err := Castagnoli.OpenAt(bytes.NewReader(record), int64(len(record)))
			if err != nil {
				return !errors.Is(err, ErrMismatch)
			}
			got, _ := io.ReadAll(section)
			return string(got) == content
		}},
		"line": {[]byte(SealLine(content)), func(record []byte) bool { _, ok := OpenLine(string(record)); return ok }},
		"JSON": {SealJSON([]byte(content)), func(record []byte) bool { _, ok := OpenJSON(record); return ok }},
	} {
		if !form.whole(form.sealed) {
			t.Errorf("%s: %q does not open", name, form.sealed)
		}
		for i := range form.sealed {
			flipped := slices.Clone(form.sealed)
			flipped[i] ^= 0x40
			if form.whole(flipped) || form.whole(form.sealed[:i]) {
				t.Errorf("%s: damage at byte %d goes unnoticed", name, i)
			}
		}
	}
}
