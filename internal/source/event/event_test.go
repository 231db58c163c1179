package event

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/edged/edged/internal/sql/vector"
)

// format takes names and types in turn.
func format(t testing.TB, columns ...string) (f Format) {
	t.Helper()
	for i := 0; i < len(columns); i += 2 {
		typ, ok := ParseType(columns[i+1])
		if !ok {
			t.Fatalf("%s is no type", columns[i+1])
		}
		f.Schema = append(f.Schema, Column{columns[i], typ})
	}
	return f
}

// parse returns an event's values as a line of CSV with a comma after each, and its time.
func parse(p *Parser, event, topic string) (line string, at int64, err error) {
	row, at, err := p.Parse(event, topic, present)
	for i, v := range row {
		switch t := p.format.Schema[i].Type; {
		case v.Null:
		case t.kind == varchar || t.kind == document:
			line += `"` + strings.ReplaceAll(v.Text, `"`, `""`) + `"`
		default:
			line += t.Text(v)
		}
		line += ","
	}
	return line, at, err
}

// stored returns an event's line with no last comma, or "!" and its error.
func stored(p *Parser, event string) string {
	line, _, err := parse(p, event, "")
	if err != nil {
		return "!" + err.Error()
	}
	return strings.TrimSuffix(line, ",")
}

// check wants a whole line, or else "!" and a part of the error.
func check(t *testing.T, p *Parser, event, want string) {
	t.Helper()
	got := stored(p, event)
	if cause, bad := strings.CutPrefix(want, "!"); got != want && (!bad || !strings.HasPrefix(got, "!") || !strings.Contains(got, cause)) {
		t.Errorf("%.100q gives %.200q, want %.200q", event, got, want)
	}
}

func TestEachType(t *testing.T) {
	const notNumber, tooFar = "!is not a number", "!out of the range"
	for typ, values := range map[string]map[string]string{
		"BOOLEAN": {`true`: "true", `false`: "false", `1`: "true", `"FALSE"`: "false", `2`: "!neither true nor false", `"maybe"`: "!neither"},
		"TINYINT": {`127`: "127", `-128`: "-128", `128`: tooFar, `-129`: tooFar, `130`: tooFar, `1e999999999`: tooFar, `-0`: "0", `0e99`: "0"},
		"BIGINT": {
			`9007199254740993`: "9007199254740993", `9223372036854775808`: tooFar, `"+42"`: "42", `"007"`: "7", `3.0`: "3", `1.5e3`: "1500",
			`3.5`: "!not a whole number", `1e-999999999`: "!not a whole number", `true`: notNumber, `[1]`: notNumber, `"1,000"`: notNumber, `"0x10"`: notNumber, `"."`: notNumber,
		},
		"UTINYINT": {`255`: "255", `256`: tooFar, `-1`: tooFar},
		"FLOAT":    {`0.1`: "0.1", `16777217`: "1.6777216e+07", `1e39`: tooFar},
		"DOUBLE": {`12.50`: "12.5", `"-3e2"`: "-300", `"nan"`: "NaN", `NaN`: "NaN", `-nan`: "NaN", `-Infinity`: "-Inf",
			`"Infinity"`: "Inf", `1e309`: tooFar, `"high"`: notNumber, `"1,5"`: notNumber, `"0x1p3"`: notNumber, `{}`: notNumber},
		"DECIMAL(4,2)": {`1`: "1.00", `0.005`: "0.01", `-0.004`: "0.00", `9.995`: "10.00", `-99.994`: "-99.99", `99.995`: tooFar, `1e2`: tooFar, `"x"`: notNumber},
		"VARCHAR": {
			`""`: `""`, `"a,\"b\"\n"`: "\"a,\"\"b\"\"\n\"", `"\ud83d\ude00北"`: `"😀北"`, `1.50`: `"1.50"`, `true`: `"true"`, `"\\ud83d"`: `"\ud83d"`,
			`"\ud83d"`: "!half of a surrogate pair", `"\ude00\ud83d"`: "!half of", `{"a":1}`: "!the type JSON would take it",
		},
		"JSON":      {`{"a": [1]}`: `"{""a"": [1]}"`, `"[1]"`: `"""[1]"""`, `["\ud83d"]`: "!half of"},
		"UUID":      {`"00000000-0000-4000-8000-00000000002A"`: "00000000-0000-4000-8000-00000000002a", `"2a"`: "!not a UUID"},
		"DATE":      {`"2016-02-29"`: "2016-02-29", `"2016-02-29T23:00:00-05:00"`: "2016-02-29", `"2015-02-29"`: "!not a time"},
		"TIMESTAMP": {`"2016-01-01 08:00+08"`: "2016-01-01T00:00:00Z", `1451606400`: "!the stream has no time_unit", `false`: "!not a time"},
	} {
		p := NewParser(format(t, "v", typ))
		check(t, p, `{"v": null}`, "")
		for value, want := range values {
			check(t, p, `{"v": `+value+`}`, want)
		}
	}
}

func TestTypesInTheirUsualSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"int": "INTEGER", " double  precision ": "DOUBLE", "varchar(20)": "VARCHAR", "numeric (12, 2)": "DECIMAL(12,2)", "decimal(5)": "DECIMAL(5,0)",
		"timestamptz": "TIMESTAMP WITH TIME ZONE", "": "", "BLOB": "", "INT[]": "", "DECIMAL(39,0)": "", "DECIMAL(2,3)": "", "DECIMAL(0)": "",
	} {
		if typ, ok := ParseType(text); ok != (want != "") || ok && typ.String() != want {
			t.Errorf("%q is %v (%t), want %q", text, typ, ok, want)
		}
	}
}

func TestFieldsAndMalformedEvents(t *testing.T) {
	p := NewParser(format(t, "id", "INT", "Name", "TEXT"))
	for _, tc := range [][2]string{
		{`{"Name": "a", "id": 1}`, `1,"a"`},
		{`{"id": 2}`, `2,`},
		{`{}`, `,`},
		{`{"other": {"id": 9}, "id": 3}`, `3,`},
		{`{"ID": 4, "name": "b"}`, `4,"b"`},
		{`{"id": 5, "ID": 6}`, `5,`},
		{`{"id": 5, "id": 7}`, `7,`},
		{`{"\u0069d": 8}`, `8,`},
		{" {\"id\":\r\n9}\r\n", `9,`},

		{`{"id": 1, "other": NaN, "Name": "nan \" inf"}`, `1,"nan "" inf"`},

		{``, "!not valid JSON: nothing"},
		{`{"id": banana}`, `!not valid JSON: {"id": banana}`},
		{`{"id": NaN}`, `!field id is "NaN", which is not a number`},
		{`{"id": 1`, `!not valid JSON: {"id": 1`},
		{`{"id": 1,}`, "!not valid JSON"},
		{`{"id": 1` + strings.Repeat(" ", 90) + `,}`, "!not valid JSON at byte 100: invalid character '}'"},
		{`{'id': 1}`, "!not valid JSON"},
		{`{"id": 1}{"id": 2}`, "!not valid JSON"},
		{`[{"id": 1}]`, "!not a JSON object"},
		{`21.5`, "!not a JSON object: 21.5"},
		{"{\"Name\": \"caf\xe9\"}", "!not UTF-8"},
		{`{"id": "seven"}`, `!field id is "seven", which is not a number`},
		{`{"id": "` + strings.Repeat("é", 99) + `"}`, "!" + strings.Repeat("é", quoted-1) + "…, which"},
	} {
		check(t, p, tc[0], tc[1])
	}
}

func TestTheTopicOutranksItsField(t *testing.T) {
	f := format(t, "from", "TEXT")
	f.TopicColumn = "from"
	for topic, want := range map[string]string{`a/"b"`: `"a/""b""",`, "\xff": "\"\ufffd\",", "": `"claimed",`} {
		if got, _, err := parse(NewParser(f), `{"from": "claimed"}`, topic); got != want {
			t.Errorf("topic %q gives %s, and %v", topic, got, err)
		}
	}
}

func TestResultsHoldJSONAsTextAndTimesInUTC(t *testing.T) {
	f := format(t, "j", "JSON", "at", "TIMESTAMP")
	f.Zone = time.FixedZone("", 3600)
	check(t, NewResultParser(f), `{"j": "[1]", "at": "2016-01-01 00:00:00"}`, `"[1]",2016-01-01T00:00:00Z`)
	check(t, NewResultParser(f), `{"j": "word"}`, `"""word""",`)
}

func TestLimits(t *testing.T) {
	p := NewParser(format(t, "v", "JSON"))
	nested := func(depth int) string {
		return `{"v":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	check(t, p, nested(maxDepth), `"`+strings.Repeat("[", maxDepth-1)+strings.Repeat("]", maxDepth-1)+`"`)
	check(t, p, nested(maxDepth+1), "!nested more than 100 deep")
	check(t, p, `{"x":"\"`+strings.Repeat("[", 2*maxDepth)+`"}`, "")

	text := `{"v":1` + strings.Repeat(" ", MaxSize-7) + "}"
	check(t, p, text, `"1"`)
	if _, _, err := parse(p, text+" ", ""); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte more gives %v", err)
	}
}

// FuzzParser holds the parser to encoding/json, and its numbers to math/big.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		`{"s": "a\"\n\u00e9", "i": 12e2, "f": -0.25, "d": 1.005, "j": [1, {"a": null}], "t": "2016-01-01T00:00:00.5+08:00"}`,
		`{"s": "\ud83d\ude00", "s": 1, "i": "-7", "t": -1.5}`, `{"i": 1e19}`, `{"f": NaN}`, `{"d": -0.004}`, `{"s": "\ud83d"}`, `[]`, `{"i": 01}`, "{\"s\": \"\t\"}",
	} {
		f.Add([]byte(seed))
	}
	schema := format(f, "s", "TEXT", "i", "BIGINT", "f", "DOUBLE", "d", "DECIMAL(9,2)", "j", "JSON", "t", "TIMESTAMP")
	schema.TimeUnit = time.Second
	p := NewParser(schema)
	f.Fuzz(func(t *testing.T, event []byte) {
		line, _, err := parse(p, string(event), "")
		if !json.Valid(event) && err == nil {
			event = []byte(quoteNonFinite(string(event)))
		}
		var fields map[string]json.RawMessage
		isObject := json.Unmarshal(event, &fields) == nil && fields != nil && utf8.Valid(event)
		if err != nil {
			if cause := err.Error(); isObject && !strings.HasPrefix(cause, "field ") && !strings.Contains(cause, "nested") && !errors.Is(err, ErrTooLarge) {
				t.Fatalf("an object is refused: %v", err)
			}
			return
		}
		values, err := csv.NewReader(strings.NewReader(line)).Read()
		if !isObject || err != nil || len(values) != len(schema.Schema)+1 {
			t.Fatalf("it is stored as %q (%v)", line, err)
		}
		for i, c := range schema.Schema {
			if raw, given := fields[c.Name]; given && !agrees(c.Type, raw, values[i]) {
				t.Errorf("%s is %s, and is stored as %q", c.Name, raw, values[i])
			}
		}
	})
}

func agrees(t Type, raw json.RawMessage, got string) bool {
	if string(raw) == "null" {
		return got == ""
	}
	text := string(raw)
	if t.kind != document && raw[0] == '"' && json.Unmarshal(raw, &text) != nil {
		return false
	}
	switch t.kind {
	case timestamp:
		_, err := time.Parse(time.RFC3339Nano, got)
		return err == nil || strings.HasSuffix(text, "infinity")
	case float:
		want, _ := strconv.ParseFloat(strings.Replace(strings.ToLower(text), "-nan", "nan", 1), 64)
		back, err := strconv.ParseFloat(got, 64)
		return err == nil && (back == want || got == "NaN")
	case integer, decimal:
		// math/big takes long over a large exponent.
		if i := strings.IndexAny(text, "eE"); i >= 0 && len(text)-i > 5 {
			return true
		}
		want, ok := new(big.Rat).SetString(text)
		back, _ := new(big.Rat).SetString(got)
		if ok && t.kind == decimal {
			want.SetString(want.FloatString(t.scale))
		}
		return ok && back != nil && back.Cmp(want) == 0
	}
	// encoding/csv drops a return before a line feed.
	return got == strings.ReplaceAll(text, "\r\n", "\n")
}

func BenchmarkParser(b *testing.B) {
	f := format(b, "ts", "TIMESTAMP", "station", "TEXT", "pm25", "DOUBLE")
	f.Time = "ts"
	p := NewParser(f)
	for b.Loop() {
		_, _, _ = p.Parse(`{"ts":"2026-01-31T12:00:00.123Z","station":"station-42","pm25":123.4}`, "", present)
	}
}

func TestAValueKeepsItsMeaningInAnotherTypeOrIsNull(t *testing.T) {
	for _, tc := range [][4]string{
		{"INT", "BIGINT", "-7", "-7"}, {"BIGINT", "TINYINT", "300", ""}, {"TINYINT", "UTINYINT", "-1", ""}, {"INT", "HUGEINT", "-7", "-7"},
		{"DOUBLE", "INT", "3", "3"}, {"DOUBLE", "INT", "3.5", ""}, {"FLOAT", "DOUBLE", "0.1", "0.1"}, {"DECIMAL(9,2)", "DECIMAL(30,1)", "1.25", "1.3"},
		{"TEXT", "JSON", "[1]", "[1]"}, {"TEXT", "JSON", "word", ""}, {"BOOL", "TEXT", "1", "true"},
		{"TIMESTAMP", "DATE", "2016-01-01 23:00", "2016-01-01"}, {"DATE", "TIMESTAMPTZ", "infinity", "infinity"},
	} {
		f := format(t, "was", tc[0], "now", tc[1])
		was, now := f.Schema[0].Type, f.Schema[1].Type
		v, got := Convert(vector.Repeat(was.Vector(), was.FromText(tc[2]), 1), now.Vector()), ""
		if !v.IsNull(0) {
			got = now.Text(v.Value(0))
		}
		if got != tc[3] || v.Type != now.Vector() {
			t.Errorf("%v gives %q", tc, got)
		}
	}
}

func TestARedactedCauseQuotesNothingOfTheEvent(t *testing.T) {
	number, _ := ParseType("BIGINT")
	p := NewParser(Format{Schema: []Column{{Name: "n", Type: number}}})
	for event, want := range map[string]string{
		`secret`:          "it is not valid JSON",
		`["secret"]`:      "it is not a JSON object",
		`{"n": "secret"}`: "field n does not suit its type",
		`{"secret": 1,` + strings.Repeat(" ", quoted) + `secret}`: "it is not valid JSON",
	} {
		if _, _, err := parse(p, event, ""); err == nil || Redacted(err) != want {
			t.Errorf("%s: %v is redacted as %q, want %q", event, err, Redacted(err), want)
		}
	}
}
