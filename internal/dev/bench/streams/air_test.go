//go:build cgo

package streams

import (
	"fmt"
	"io"
	"strconv"
	"time"
)

const (
	airStream = `[streams.air]
time = 'ts'
time_unit = 'us'
lateness = '0s'
schema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE', celsius = 'DOUBLE', humidity = 'DOUBLE' }
`
	stations = 100
	// One reading in highEvery is from highLevel to a hundred more. The others are under a third of that.
	highEvery, highLevel = 97, 900
)

// reading is an event of the stream air, but for its time. Only some have the weather.
type reading struct {
	station, celsius, humidity int
	pm25                       float64
	hasWeather                 bool
}

// calm returns the reading with some number, of a series in which none is high.
func calm(i int) reading {
	return reading{station: i % stations, pm25: float64(i*7919%3000) / 10}
}

// smoggy is a series in which some are high. Those all differ, so that an alert's level names its reading.
func smoggy(i int) reading {
	r := calm(i)
	if i%highEvery == 0 {
		r.pm25 = float64(highLevel*1000+(50_000+i/highEvery*7919)%100_000) / 1000
	}
	return r
}

// withWeather adds that to a series.
func withWeather(series func(int) reading) func(int) reading {
	return func(i int) reading {
		r := series(i)
		r.celsius, r.humidity, r.hasWeather = i*31%41, i*17%101, true
		return r
	}
}

func (r reading) isHigh() bool { return r.pm25 >= highLevel }

// appendJSON is quick, since it must keep ahead of a daemon with which it shares the machine.
func (r reading) appendJSON(text []byte, at time.Time) []byte {
	text = strconv.AppendInt(append(text, `{"ts":`...), at.UnixMicro(), 10)
	text = strconv.AppendInt(append(text, `,"station":"s`...), int64(r.station), 10)
	text = strconv.AppendFloat(append(text, `","pm25":`...), r.pm25, 'f', -1, 64)
	if r.hasWeather {
		text = fmt.Appendf(text, `,"celsius":%d,"humidity":%d`, r.celsius, r.humidity)
	}
	return append(text, '}')
}

// count returns how many events there are at a rate, in some time.
func count(rate int, lasting time.Duration) int { return max(1, int(float64(rate)*lasting.Seconds())) }

// pace calls each at a rate, for a time. It catches up if it falls behind.
func pace(rate int, lasting time.Duration, each func(i int)) {
	began := time.Now()
	for i := range count(rate, lasting) {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		each(i)
	}
	time.Sleep(time.Until(began.Add(lasting)))
}

// lines returns the JSON Lines of what fill adds, written so many at a time.
func lines(batch int, fill func(add func(r reading, at time.Time))) io.Reader {
	out, in := io.Pipe()
	go func() {
		defer in.Close()
		var text []byte
		flush := func() {
			_, _ = in.Write(text) // the reader reports its own failure
			text = text[:0]
		}
		added := 0
		fill(func(r reading, at time.Time) {
			text = append(r.appendJSON(text, at), '\n')
			added++
			if added%batch == 0 {
				flush()
			}
		})
		flush()
	}()
	return out
}

// live returns a series as it happens. Above a thousand a second, readings come in batches.
func live(series func(int) reading, rate int, lasting time.Duration) io.Reader {
	return lines(max(1, rate/1000), func(add func(reading, time.Time)) {
		pace(rate, lasting, func(i int) { add(series(i), time.Now()) })
	})
}

// startUp is time enough for `edged publish` to start. Events wait for that, so their delays are left out.
const startUp = 2 * time.Second

// history returns so many calm readings of the past, as fast as they are read.
func history(events int, first time.Time, spacing time.Duration) io.Reader {
	return lines(1000, func(add func(reading, time.Time)) {
		for i := range events {
			add(calm(i), first.Add(time.Duration(i)*spacing))
		}
	})
}
