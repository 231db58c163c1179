package event

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"
)

func TestEditedObjectsAreSplitAsEncodingJSONSplitsThem(t *testing.T) {
	const alphabet = "{}[]\",:\\ \n\x00\x1f\xff-+.eE01t"
	seeds := []string{`{"a":-1.5e+3,"b":"x, y}","c":[1,{"d":"]"}],"e":true}`, `{ "a" : 0 , "é" : null , "b" : {} }`, `{"a":"\\","b\"":false}`, `{}`}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		text := []byte(seeds[i%len(seeds)])
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text) + 1)
			text = slices.Replace(text, at, min(at+random.IntN(2), len(text)), []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]...)
		}
		var want map[string]json.RawMessage
		isObject := json.Unmarshal(text, &want) == nil && want != nil && utf8.Valid(text)
		members, escaped, err := readObject(nil, string(text))
		got := map[string]string{}
		for _, m := range members {
			got[unquote(m.name, escaped)] = m.value
		}
		if isObject != (err == nil) || isObject && !maps.EqualFunc(got, want, func(a string, b json.RawMessage) bool { return a == string(b) }) {
			t.Fatalf("%q gives %q, %v", text, got, err)
		}
	}
}
