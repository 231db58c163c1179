package state

import (
	"encoding/json"

	"github.com/edged/edged/internal/base/checksum"
)

// EncodeLine returns a line of JSON for a struct, with its line break. The struct's
// first field must be its version, "v". The line's last, "crc", is its checksum.
func EncodeLine(v any) ([]byte, error) {
	object, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return append(checksum.SealJSON(object), '\n'), nil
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
	object, whole := checksum.OpenJSON(line)
	if !whole || json.Unmarshal(object, v) != nil {
		return damaged(path)
	}
	return nil
}
