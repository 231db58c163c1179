package event

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/vector"
)

// Text spells a value that is not NULL, so that [Type.FromText] gives it back. Times are in UTC.
func (t Type) Text(v vector.Value) string {
	switch t.kind {
	case boolean:
		return strconv.FormatBool(v.Int != 0)
	case integer, decimal:
		return t.numberText(v)
	case float:
		if math.IsInf(v.Float, 1) {
			return "Inf"
		}
		return strconv.FormatFloat(v.Float, 'g', -1, t.width)
	case uuid:
		hi, lo := uint64(v.Wide.Hi^t.bias()), v.Wide.Lo
		return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", hi>>32, hi>>16&0xffff, hi&0xffff, lo>>48, lo&(1<<48-1))
	case date, timestamp:
		return t.timeText(v.Int)
	}
	return v.Text
}

func (t Type) numberText(v vector.Value) string {
	text := strconv.FormatInt(v.Int, 10)
	if t.form == vector.Wide {
		n := big.NewInt(v.Wide.Hi)
		n.Sub(n, big.NewInt(t.bias()))
		text = n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(v.Wide.Lo)).String()
	}
	if t.scale == 0 {
		return text
	}
	digits := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(digits)]
	digits = strings.Repeat("0", max(t.scale+1-len(digits), 0)) + digits
	point := len(digits) - t.scale
	return sign + digits[:point] + "." + digits[point:]
}

func (t Type) timeText(n int64) string {
	switch {
	case n == infinity(t.kind):
		return "infinity"
	case n == -infinity(t.kind):
		return "-infinity"
	case t.kind == date:
		return time.UnixMicro(n * day).UTC().Format(time.DateOnly)
	}
	return time.UnixMicro(n).UTC().Format(time.RFC3339Nano)
}

// FromText returns the value that a text spells, or NULL if it does not fit the type.
func (t Type) FromText(text string) (v vector.Value) {
	var err error
	switch t.kind {
	case varchar:
		v.Text = text
	case document:
		v.Text, err = text, checkJSON(text)
		if err == nil {
			err = checkEscapes(text)
		}
	case date, timestamp:
		utc := newLocalTimes(time.UTC)
		v.Int, _, err = parseTime(t.kind, text, 0, &utc, NoTime)
	default:
		err = parseScalar(&v, &t, text)
	}
	if err != nil {
		return vector.Value{Null: true}
	}
	return v
}

// Convert returns a column that was stored with another type, with NULL for each value that does not fit the new one.
func Convert(v vector.Vector, to vector.Type) vector.Vector {
	if v.Type == to {
		return v
	}
	was, known := ParseType(v.Type.Name)
	now, held := ParseType(to.Name)
	if !known || !held {
		return vector.Repeat(to, vector.Value{Null: true}, v.Len())
	}
	if now.holds(was) {
		v.Type = to
		return v
	}
	converted := vector.Vector{Type: to}
	converted.Grow(v.Len())
	for i := range v.Len() {
		value := v.Value(i)
		if !value.Null {
			value = now.FromText(was.Text(value))
		}
		converted.Append(value)
	}
	return converted
}

// holds reports whether each value of another type is one of its own, in the same form.
func (t Type) holds(o Type) bool {
	if t.kind != o.kind || t.form != vector.Int || o.form != vector.Int {
		return false
	}
	return t.kind == timestamp || t.kind == integer && t.least <= o.least && t.most >= o.most
}
