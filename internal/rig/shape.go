package rig

import (
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/base/shaper"
)

// ShapeKeys names the parts of a link's shape, in files and in flags.
var ShapeKeys = []string{"delay", "rate", "loss"}

const unlimited = "unlimited"

// SetShape reads one of the [ShapeKeys] into a shape. It does not check the range.
func SetShape(s *shaper.Shape, key, text string) *fault.Error {
	var ok bool
	var want string
	switch key {
	case "delay":
		delay, err := time.ParseDuration(text)
		s.Delay, ok, want = delay, err == nil, `a round trip with its unit, such as "20ms"`
	case "rate":
		bytes, isRate := quantity.ParseRate(text)
		s.Rate, ok, want = 8*bytes, isRate || text == unlimited, `bit, kbit, Mbit or Gbit, such as "5Mbit", or "unlimited"`
	case "loss":
		number, isShare := strings.CutSuffix(text, "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		s.Loss, ok, want = percent/100, err == nil && (isShare || percent == 0), `a percentage, such as "0.5%"`
	}
	if !ok {
		return fault.New(fault.Invalid, "%.80q is not a %s", text, key).Fix("Give %s.", want)
	}
	return nil
}

// ShapeText writes the [ShapeKeys] of a shape, as [SetShape] reads them.
func ShapeText(s shaper.Shape) (delay, rate, loss string) {
	switch {
	case s.Rate == 0:
		rate = unlimited
	case s.Rate < 1e6:
		rate = Decimal(s.Rate/1e3) + "kbit"
	default:
		rate = Decimal(s.Rate/1e6) + "Mbit"
	}
	return Decimal(s.Delay.Seconds()*1e3) + "ms", rate, Decimal(100*s.Loss) + "%"
}

// Decimal writes a number with no exponent, and without the noise of its last bits.
func Decimal(x float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 9, 64), "0"), ".")
}
