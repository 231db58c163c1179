package gather

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/charset"
)

func TestOnlyARepeatedHeaderIsDropped(t *testing.T) {
	const doubt = "may or may not be a header"
	for name, c := range map[string]struct {
		outputs       []string
		header        *bool
		want, warning string
	}{
		"the input's":            {[]string{"id,note\n1,a\n", "id,note\n", "", "id,note\n2,b\n"}, nil, "id,note\n1,a\n2,b\n", ""},
		"marks and CRLF":         {[]string{charset.BOM + "id,note\r\n1,a", charset.BOM, charset.BOM + "id,note\r\n2,b\r\n", "\"id\",\"note\"\n3,c"}, nil, charset.BOM + "id,note\r\n1,a\r\n2,b\r\n3,c", ""},
		"with more columns":      {[]string{"id;\"p\n>1\";2024\n1;2;3\n", "id;\"p\n>1\";2024\n4;5;6\n"}, nil, "id;\"p\n>1\";2024\n1;2;3\n4;5;6\n", ""},
		"the program's own":      {[]string{",mean (°C)\n0,1\n", ",mean (°C)\n", ",mean (°C)\n0,2\n"}, nil, ",mean (°C)\n0,1\n0,2\n", ""},
		"with no end":            {[]string{"id,note", "id,note", "id,note\n1,a\n"}, nil, "id,note\n1,a\n", ""},
		"none":                   {[]string{charset.BOM + "1,a\n", charset.BOM + "2,b", "1,a\n"}, nil, charset.BOM + "1,a\n2,b\n1,a\n", ""},
		"equal counts":           {[]string{"1000\n", "1000\n"}, nil, "1000\n1000\n", doubt},
		"equal words":            {[]string{"ok\n", "ok\n"}, nil, "ok\nok\n", doubt},
		"a value that recurs":    {[]string{"flu\ngout\nflu\n", "flu\nrare\n"}, nil, "flu\ngout\nflu\nflu\nrare\n", doubt},
		"a value that is a name": {[]string{"note,1\n", "note,2\n"}, nil, "note,1\nnote,2\n", ""},
		"JSON":                   {[]string{"[\n1\n]\n", "[\n2\n]\n"}, nil, "[\n1\n]\n[\n2\n]\n", doubt},
		"packed":                 {[]string{"id,note\n\x00", "id,note\n\x01"}, nil, "id,note\n\x00id,note\n\x01", ""},
		"said to be one":         {[]string{"2024\n1\n", "2024\n2\n"}, new(true), "2024\n1\n2\n", ""},
		"said to be none":        {[]string{"flu\na\n", "flu\nb\n"}, new(false), "flu\na\nflu\nb\n", ""},
		"two that differ":        {[]string{"id,note\n1,a\n", "note,id\nb,2\n", "note,id\nc,3\n"}, nil, "id,note\n1,a\nnote,id\nb,2\nc,3\n", "the header of 1 differs from that of 0"},
	} {
		var outputs []Output
		for i, text := range c.outputs {
			o, err := Examine(fmt.Sprint(i), strings.NewReader(text), int64(len(text)), []byte(charset.BOM+"id,note\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			outputs = append(outputs, o)
		}
		pieces, warning := Join(outputs, c.header)
		var got string
		for _, p := range pieces {
			i, _ := strconv.Atoi(p.Name)
			got += p.Before + c.outputs[i][p.Start:p.End]
		}
		if got != c.want || !strings.Contains(warning, c.warning) || c.warning == "" && warning != "" {
			t.Errorf("%s: got %q, and the warning %q", name, got, warning)
		}
	}
}
