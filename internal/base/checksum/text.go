package checksum

import (
	"bytes"
	"fmt"
	"strings"
)

const (
	jsonField = `,"crc":"`
	jsonEnd   = `"}`
	// jsonSumSize is what follows jsonField in a sealed object.
	jsonSumSize = 2*Size + len(jsonEnd)
)

func hexSum(content []byte) string { return fmt.Sprintf("%08x", IEEE.Sum(content)) }

// SealLine returns text with its checksum in front. It adds no line break.
func SealLine(text string) string { return hexSum([]byte(text)) + " " + text }

// OpenLine returns the text of a sealed line, if it is whole.
func OpenLine(line string) (text string, ok bool) {
	_, text, _ = strings.Cut(line, " ")
	return text, SealLine(text) == line
}

// SealJSON adds the field "crc" to an object that has other fields, and may overwrite
// its argument. The sum is of all the bytes before that field's comma.
func SealJSON(object []byte) []byte {
	fields := object[:len(object)-len("}")]
	return append(fields, jsonField+hexSum(fields)+jsonEnd...)
}

// OpenJSON returns a sealed object with no space around it, if it is whole. It keeps its "crc".
func OpenJSON(line []byte) (object []byte, ok bool) {
	object = bytes.TrimSpace(line)
	end := max(len(object)-len(jsonField)-jsonSumSize, 0)
	return object, string(object[end:]) == jsonField+hexSum(object[:end])+jsonEnd
}

// HasJSONSum reports whether a line was written as far as the end of its checksum, right or wrong.
func HasJSONSum(line []byte) bool {
	_, sum, found := bytes.Cut(line, []byte(jsonField))
	return found && len(sum) >= jsonSumSize
}
