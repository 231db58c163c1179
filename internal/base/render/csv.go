package render

import "strings"

// csvEncoder writes RFC 4180 fields. encoding/csv would not do: it never quotes
// an empty string, which is all that tells one from NULL.
type csvEncoder struct {
	// header is nil once it is written.
	header Row
}

func (e *csvEncoder) row(out []byte, row Row) []byte { return appendRecord(e.end(out), row) }

func (*csvEncoder) flush(out []byte) []byte { return out }

func (e *csvEncoder) end(out []byte) []byte {
	if e.header != nil {
		out, e.header = appendRecord(out, e.header), nil
	}
	return out
}

func appendRecord(out []byte, row Row) []byte {
	for i, value := range row {
		if i > 0 {
			out = append(out, ',')
		}
		switch {
		case value == nil:
		case *value == "" || needsQuotes(*value):
			out = append(out, '"')
			out = append(out, strings.ReplaceAll(*value, `"`, `""`)...)
			out = append(out, '"')
		default:
			out = append(out, *value...)
		}
	}
	return append(out, '\n')
}

func needsQuotes(text string) bool {
	for i := range len(text) {
		// The first test alone passes digits and letters.
		if c := text[i]; c <= ',' && (c == ',' || c == '"' || c == '\r' || c == '\n') {
			return true
		}
	}
	return false
}
