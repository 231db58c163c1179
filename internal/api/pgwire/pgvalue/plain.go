package pgvalue

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

func boolText(to []byte, value string, _ *time.Location) ([]byte, error) {
	return append(to, value[:min(len(value), 1)]...), nil
}

func boolBinary(to []byte, value string, _ *time.Location) ([]byte, error) {
	if value == "true" {
		return append(to, 1), nil
	}
	return append(to, 0), nil
}

func boolFromText(text string) (string, error) {
	var b pgtype.Bool
	err := pgtype.BoolCodec{}.PlanScan(nil, pgtype.BoolOID, pgtype.TextFormatCode, &b).Scan([]byte(text), &b)
	return strconv.FormatBool(b.Bool), err
}

func boolFromBinary(raw []byte) (string, error) { return strconv.FormatBool(raw[0] != 0), nil }

// appendLow appends the last bytes of a number.
func appendLow(to []byte, bits uint64, size int) []byte {
	var all [8]byte
	be.PutUint64(all[:], bits)
	return append(to, all[8-size:]...)
}

func intBinary(size int) encode {
	return func(to []byte, value string, _ *time.Location) ([]byte, error) {
		i, err := strconv.ParseInt(value, 10, 8*size)
		return appendLow(to, uint64(i), size), err
	}
}

func intFromBinary(size int) func([]byte) (string, error) {
	return func(raw []byte) (string, error) {
		var all [8]byte
		copy(all[:], raw)
		return strconv.FormatInt(int64(be.Uint64(all[:]))>>(64-8*size), 10), nil
	}
}

func oidFromBinary(raw []byte) (string, error) { return fmt.Sprint(be.Uint32(raw)), nil }

func floatName(value string) string {
	switch value {
	case "nan", "-nan":
		return "NaN"
	case "inf":
		return "Infinity"
	case "-inf":
		return "-Infinity"
	}
	return value
}

func floatText(to []byte, value string, _ *time.Location) ([]byte, error) {
	return append(to, floatName(value)...), nil
}

func floatBinary(size int) encode {
	return func(to []byte, value string, _ *time.Location) ([]byte, error) {
		f, err := strconv.ParseFloat(floatName(value), 8*size)
		if math.IsNaN(f) {
			f = math.Float64frombits(0x7ff8 << 48) // Go's own has a payload
		}
		if size == 4 {
			return be.AppendUint32(to, math.Float32bits(float32(f))), err
		}
		return be.AppendUint64(to, math.Float64bits(f)), err
	}
}

func floatFromBinary(size int) func([]byte) (string, error) {
	return func(raw []byte) (string, error) {
		var f float64
		if size == 4 {
			f = float64(math.Float32frombits(be.Uint32(raw)))
		} else {
			f = math.Float64frombits(be.Uint64(raw))
		}
		return strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 8*size), "+"), nil
	}
}

func uuidBinary(to []byte, value string, _ *time.Location) ([]byte, error) {
	var id pgtype.UUID
	err := id.Scan(value)
	return append(to, id.Bytes[:]...), err
}

func uuidFromBinary(raw []byte) (string, error) {
	return pgtype.UUID{Bytes: [16]byte(raw), Valid: true}.String(), nil
}

func jsonbFromBinary(raw []byte) (string, error) {
	if text, ok := strings.CutPrefix(string(raw), "\x01"); ok {
		return text, nil
	}
	return "", errMalformed
}

// bytesBinary reads a BLOB, in which DuckDB prints a backslash and all that is not plain ASCII as \xFF.
func bytesBinary(to []byte, value string, _ *time.Location) (_ []byte, err error) {
	for {
		plain, rest, escaped := strings.Cut(value, `\x`)
		to = append(to, plain...)
		if !escaped {
			return to, nil
		}
		digits := min(len(rest), 2)
		to, err = hex.AppendDecode(to, []byte(rest[:digits]))
		if err != nil {
			return to, err
		}
		value = rest[digits:]
	}
}

func bytesText(to []byte, value string, _ *time.Location) ([]byte, error) {
	raw, err := bytesBinary(nil, value, nil)
	return hex.AppendEncode(append(to, `\x`...), raw), err
}

func bytesFromBinary(raw []byte) (string, error) {
	var text []byte
	for i, b := range raw {
		if b < ' ' || b > '~' || b == '\\' {
			text = hex.AppendEncode(append(text, `\x`...), raw[i:i+1])
		} else {
			text = append(text, b)
		}
	}
	return string(text), nil
}

// bytesFromText takes the hex form, and the older one where it has no escape.
func bytesFromText(text string) (string, error) {
	raw, err := []byte(text), error(nil)
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		raw, err = hex.DecodeString(digits)
	} else if strings.Contains(text, `\`) {
		err = errMalformed
	}
	if err != nil {
		return "", err
	}
	return bytesFromBinary(raw)
}
