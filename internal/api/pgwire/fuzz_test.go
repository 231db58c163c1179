package pgwire

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"SELECT $1, ';' FROM pg_class; -- ;\n/* /* ; */ */ SELECT '\\x00'::bytea", `SET LOCAL a.b TO -1.5, 'it''s', "x"`, "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY",
		"EXPLAIN (ANALYZE off, FORMAT JSON) (SELECT 1)", "DECLARE c CURSOR FOR SELECT $2; FETCH FORWARD 5 FROM c", "ROLLBACK TO s; SHOW TIME ZONE; DEALLOCATE ALL",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := parse(text)
		for _, st := range statements {
			if st.command == nil && st.source == nil || !strings.HasPrefix(string([]rune(text)[st.start:]), st.text) || st.replaceLiterals(func(l literal) string { return st.text[l.from:l.to] }) != st.text {
				t.Errorf("%q gives %+v", text, st)
			}
		}
	})
}

func FuzzReadMessage(f *testing.F) {
	for _, seed := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Name: "s", Query: "SELECT $1", ParameterOIDs: []uint32{20}}, &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Query{},
		&pgproto3.Bind{Parameters: [][]byte{nil, {1}}, ParameterFormatCodes: []int16{1}}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.PasswordMessage{},
	} {
		data, _ := seed.Encode(nil)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, size, err := readMessage(bufio.NewReader(bytes.NewReader(data)), 64); err == nil && size > min(64, len(data)-5) {
			t.Errorf("%q has a body of %d bytes", data, size)
		}
	})
}

func FuzzStartup(f *testing.F) {
	f.Add([]byte("\x00\x03\x00\x01user\x00ann\x00options\x00-c TimeZone=GMT-8 --statement-timeout=1\\ s\x00DateStyle\x00iso,dmy\x00\x00"))
	f.Fuzz(func(t *testing.T, startupMessage []byte) {
		params, err := (&conn{wire: &wire{err: errGone}}).negotiate(append(startupMessage, make([]byte, max(0, 4-len(startupMessage)))...))
		if err != nil {
			return
		}
		if all, err := startingSettings(params, "UTC"); err == nil && (len(all) != len(knownSettings) || all.timeout() < 0) {
			t.Errorf("%q gives %v", startupMessage, all)
		}
	})
}
