package partition

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFilesAreInNameOrder(t *testing.T) {
	units := Files([]File{{"b/c", 2}, {"a", 1}})
	if units[0].Name != "a" || units[1].File != "b/c" || units[1].Size() != 2 || units[0].Text() != nil {
		t.Errorf("got %+v", units)
	}
}

func TestGridNamesAreSafeAndUnique(t *testing.T) {
	var values []Setting
	for _, v := range []string{"", "..", "../x", "a,b=c", "a", "%2F", "/", "\x00\n", "\xff", `"\`, strings.Repeat("é", 300), strings.Repeat("é", 301)} {
		values = append(values, Setting{Value: v, Quoted: true})
	}
	units, err := Grid([]Axis{{"../a", values}, {"b", values}})
	if err != nil || len(units) != len(values)*len(values) {
		t.Fatal(len(units), err)
	}
	seen := map[string]bool{}
	for _, u := range units {
		if seen[u.Name] || len(u.Name) > maxName || u.Name[0] == '.' || strings.ContainsAny(u.Name, "/\\\x00\n") || !utf8.ValidString(u.Name) {
			t.Errorf("%q is unsafe, or comes twice", u.Name)
		}
		seen[u.Name] = true
		if text := u.Text(); !json.Valid(text) || slices.Index(text, '\n') != int(u.Size())-1 {
			t.Errorf("%q is not one line of JSON", text)
		}
	}
}

func TestBadGrids(t *testing.T) {
	many := make([]Setting, 1001)
	for i := range many {
		many[i].Value = strconv.Itoa(i)
	}
	for want, axes := range map[string][]Axis{
		"1 to 32 axes": nil, "no name": {{"", many}}, "no values": {{"a", nil}},
		"two axes": {{"a", many[:1]}, {"a", many[:1]}}, "1,000,000": {{"a", many}, {"b", many[:1000]}},
		"twice": {{"a", []Setting{{Value: "1"}, {Value: "1", Quoted: true}}}}, "neither": {{"a", []Setting{{Value: "[1]"}}}},
	} {
		if _, err := Grid(axes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
