package render

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func FuzzValuesAreEncodedAsEncodingJSONDoes(f *testing.F) {
	for _, seed := range []string{"", "-", "0", "01", "-.5", "1.", "1.e3", "1e", "1e+", "1.5E-07", "nan", "1 ", "a\"\\\b\f\n\r\t\x00\x7f<é\u2028\ufffd\xff"} {
		f.Add(seed)
	}
	number := regexp.MustCompile(`^-?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][+-]?\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		var want bytes.Buffer
		e := json.NewEncoder(&want)
		e.SetEscapeHTML(false)
		if err := e.Encode(text); err != nil {
			t.Fatal(err)
		}
		if got := string(appendString(nil, text)); got != strings.TrimSuffix(want.String(), "\n") {
			t.Errorf("got %s, want %s", got, &want)
		}
		if got, ok := appendNumber(nil, text); ok != number.MatchString(text) || ok && !json.Valid(got) {
			t.Errorf("%q gives the number %s, %v", text, got, ok)
		}
	})
}
