package output

import (
	"fmt"
	"math"
	"time"
)

// scaled prints an amount to about three digits, with the unit for its power of a thousand.
func scaled(amount float64, units ...string) string {
	for len(units) > 1 && amount >= 999.5 {
		amount, units = amount/1000, units[1:]
	}
	if amount < 9.95 && amount != math.Trunc(amount) {
		return fmt.Sprintf("%.1f%s", amount, units[0])
	}
	return fmt.Sprintf("%.0f%s", amount, units[0])
}

// Milliseconds prints a time in ms or s.
func Milliseconds(ms float64) string { return scaled(ms, " ms", " s") }

// Counted prints a number and a noun that agrees with it.
func Counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func roughly(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
