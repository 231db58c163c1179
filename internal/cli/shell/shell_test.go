package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAStatementEndsAtASemicolonOutsideQuotesAndComments(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "true",
		" ;; -- nothing":            "true",
		"SELECT 1":                  "false",
		"SELECT\n1; -- done":        "SELECT\n1|true",
		"FROM a; FROM b":            "FROM a|false",
		"SELECT ';":                 "false",
		"SELECT 'it''s;';":          "SELECT 'it''s;'|true",
		`SELECT e'\';`:              "false",
		`SELECT "a;b";`:             `SELECT "a;b"|true`,
		"SELECT $x$;$$;$x$;":        "SELECT $x$;$$;$x$|true",
		"SELECT 1 -- ;":             "false",
		"SELECT 1 /* /* */ ; */":    "false",
		"FROM a; /* FROM b;":        "FROM a|false",
		"\\d it's\nFROM a;\n.quit;": `\d it's|FROM a|\quit|true`,
		"Exit;":                     `\exit|true`,
		"SELECT\nhelp":              "false",
		"SELECT '\n\\q\n';":         "SELECT '\n\\q\n'|true",
	} {
		entries, whole := Split(text)
		if got := strings.Join(append(entries, fmt.Sprint(whole)), "|"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func scripted(r io.Reader) string {
	var got []string
	for entry, err := range Script(r, 100) {
		if err != nil {
			entry.Text = err.Error()
		}
		got = append(got, fmt.Sprint(entry.Line, ":", entry.Text))
	}
	return strings.Join(got, "|")
}

func TestAScriptReadsTheSameHoweverItArrives(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "",
		";;\n-- none; at all":           "",
		"-- a;\n\nFROM a;;FROM\nb; c":   "3:FROM a|3:FROM\nb|4:c",
		"\\format csv\r\nSELECT ';\n';": "1:\\format csv|2:SELECT ';\n'",
		"FROM a;\n/* open;\n":           "1:FROM a|2:/* open;\n",
		strings.Repeat("-- remark\n", 50) + "FROM a":     "51:FROM a",
		"a;\n" + strings.Repeat("x", 100) + ";\r\n":      "1:a|2:" + strings.Repeat("x", 100),
		"a;\nSELECT " + strings.Repeat("1,\n", 50) + ";": "1:a|2:the statement is too long",
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := scripted(r); got != want {
				t.Errorf("%q gives %q, want %q", text, got, want)
			}
		}
	}
	cut := io.MultiReader(strings.NewReader("FROM a;\nFROM b WHERE k = 1"), iotest.ErrReader(errors.New("broken")))
	if got := scripted(cut); got != "1:FROM a|2:broken" {
		t.Errorf("a script that is cut gives %q", got)
	}
}

var clinic = Vocabulary{
	Tables: []Table{
		{"visits", []string{"ward", "unit price", "unit count", "order", "größe", `a"b`, "ev\x1b[2Jil"}},
		{"Lab Results", []string{"glucose", "wax"}},
		{"air", []string{"pm25"}},
	},
	Commands: map[string][]string{"timing": {"on", "off"}, "tables": nil, "describe": nil},
}

func TestCompletion(t *testing.T) {
	// The cursor is at the bar. A text gives either a longer one, or a list.
	for text, want := range map[string]string{
		"sel|":                    "select",
		"SEL|":                    "SELECT",
		"FROM v|":                 "FROM visits",
		"FROM air, la|":           `FROM air, "Lab Results"`,
		"FROM |":                  `air,"Lab Results",visits`,
		"SELECT wa| FROM visits":  "SELECT ward",
		"SELECT wa|":              "ward,wax",
		"FROM visits; SELECT wa|": "ward,wax",
		`SELECT wa| FROM "lab results"; FROM air`: "SELECT wax",
		"SELECT v.| FROM air v":                   "_node,pm25",
		"SELECT a.p| FROM air [NOW] AS a, visits": "SELECT a.pm25",
		"SELECT v.o| FROM visits v":               `SELECT v."order"`,
		"SELECT v.un| FROM visits v":              `SELECT v."unit `,
		`SELECT "unit p|`:                         `SELECT "unit price"`,
		`SELECT "a""|`:                            `SELECT "a""b"`,
		"SELECT grö|":                             "SELECT größe",
		"SELECT ev|":                              "",
		"SELECT 'wa|":                             "",
		"SELECT 1 -- wa|":                         "",
		`\ti|`:                                    `\timing`,
		`\timing o|`:                              "off,on",
		`\describe vi|`:                           `\describe visits`,
	} {
		before, after, _ := strings.Cut(text, "|")
		word, choices := clinic.complete(before, after)
		got := strings.Join(choices, ",")
		if longer, ok := extend(word, choices); ok {
			got = strings.TrimSuffix(before, word) + longer
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func FuzzWhatIsTyped(f *testing.F) {
	f.Add(`SELECT v."a""b", ';' /* x */ FROM visits v; \d "`, " AS w;")
	f.Add(`""""`, "[")
	f.Fuzz(func(t *testing.T, before, after string) {
		if word, _ := clinic.complete(before, after); !strings.HasSuffix(before, word) {
			t.Errorf("%q is not the end of the text", word)
		}
		entries, _ := Split(before + after)
		for entry, err := range Script(strings.NewReader(before+after), 1<<20) {
			if err == nil {
				entries = append(entries, entry.Text)
			}
		}
		for _, entry := range entries {
			if !strings.Contains(strings.ToLower(before+after), strings.ToLower(strings.TrimPrefix(entry, `\`))) {
				t.Errorf("%q was not typed", entry)
			}
		}
	})
}

func opened(t *testing.T, path string) *history {
	t.Helper()
	h := new(history)
	if err := h.load(path); err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *history) add(t *testing.T, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		if _, err := h.Write(entry); err != nil {
			t.Fatal(err)
		}
	}
}

func TestHistoryIsPrivateSharedAndSurvivesATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte("\"a\\u001b\"\n\"torn"), 0o644); err != nil {
		t.Fatal(err)
	}
	one, other := opened(t, path), opened(t, path)
	one.add(t, "SELECT\n1;", " a secret", strings.Repeat("x", maxSaved+1))
	other.add(t, "b")
	if got := opened(t, path).entries; !slices.Equal(got, []string{"a\uFFFD", "SELECT\n1;", "b"}) || one.Len() != 4 {
		t.Errorf("the file has %.20q, and the first shell %d", got, one.Len())
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "history")
	h := opened(t, path)
	for i := range 2 * maxHistory {
		h.add(t, fmt.Sprint(i))
	}
	h = opened(t, path)
	text, err := os.ReadFile(path)
	if lines := strings.Count(string(text), "\n"); err != nil || lines != maxHistory || h.Len() != maxHistory || h.entries[0] != fmt.Sprint(maxHistory) {
		t.Errorf("%d lines and %d entries from %s, %v", lines, h.Len(), h.entries[0], err)
	}
}
