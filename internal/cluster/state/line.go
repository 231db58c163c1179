package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
)

// What people read with jq is kept as lines of JSON. Each is an object whose first
// field, "v", is its version, and whose last, "crc", is a CRC-32 of all before it.
const (
	lineEnd     = `,"crc":"%08x"}`
	lineEndSize = len(`,"crc":"00000000"}`)
)

// EncodeLine returns the line for a struct, with its line break.
func EncodeLine(v any) ([]byte, error) {
	object, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	object = object[:len(object)-1]
	return fmt.Appendf(object, lineEnd+"\n", crc32.ChecksumIEEE(object)), nil
}

// DecodeLine reads a line of the file at path into v. Its error is [ErrNewer] for
// a version past reads, and otherwise [ErrDamaged].
func DecodeLine(path string, line []byte, reads int, v any) error {
	var head struct {
		Version int `json:"v"`
	}
	if json.Unmarshal(line, &head) == nil && head.Version > reads {
		return Newer(path, head.Version, reads)
	}
	line = bytes.TrimSpace(line)
	end := max(len(line)-lineEndSize, 0)
	if string(line[end:]) != fmt.Sprintf(lineEnd, crc32.ChecksumIEEE(line[:end])) || json.Unmarshal(line, v) != nil {
		return damaged(path)
	}
	return nil
}
