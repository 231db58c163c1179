package shaper

import (
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
)

// ShapeKeys names the parts of a link's shape, in files and in flags.
var ShapeKeys = []string{"delay", "rate", "loss"}

const unlimited = "unlimited"

const (
	maxDelay         = 10 * time.Second
	minRate, maxRate = 1e3, 100e9
)

// OutOfRange returns the first of the [ShapeKeys] that is out of range, and the remedy. Both are empty for a valid shape.
func (s Shape) OutOfRange() (key, remedy string) {
	within := func(x, least, most float64) bool { return x >= least && x <= most } // false for NaN
	switch {
	case s.Delay < 0 || s.Delay > maxDelay:
		return "delay", "Give a round trip from 0 to 10s."
	case s.Rate != 0 && !within(s.Rate, minRate, maxRate):
		return "rate", "Give a rate from 1kbit to 100Gbit."
	case !within(s.Loss, 0, 1):
		return "loss", "Give a loss from 0% to 100%."
	}
	return "", ""
}

// Set reads one of the [ShapeKeys] into the shape. It does not check the range.
func (s *Shape) Set(key, text string) *fault.Error {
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

// Text writes the [ShapeKeys] of the shape, as [Shape.Set] reads them.
func (s Shape) Text() (delay, rate, loss string) {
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
