package cql

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/stream/plan"
)

func (p *parser) window() (w plan.Window) {
	first := p.next
	p.next++
	switch {
	case p.take("now"):
		w.Kind, w.Size = plan.Sliding, 1
	case p.take("unbounded"):
		w.Kind = plan.Unbounded
	case p.take("session"):
		w.Kind, w.Size = plan.Session, p.duration()
		if p.take("by") {
			w.By = p.names()
		}
	case p.take("range"):
		p.timeWindow(&w)
	default:
		const example = "[PARTITION BY clerk ROWS 5]"
		if p.take("partition") {
			p.expect("by", example)
			w.By = p.names()
		}
		p.expect("rows", example)
		if p.take("unbounded") {
			w = plan.Window{Kind: plan.Unbounded}
		} else {
			w.Kind, w.Size = plan.Rows, p.rows()
		}
	}
	p.expect("]", "[RANGE 1 HOUR SLIDE 10 MINUTES ZONE 'Europe/Oslo']")
	if p.peek(0) == "sample" && !isName(p.peek(1)) {
		p.sample(&w)
	}
	if why := w.Flaw(); why != "" {
		p.failAt(first, "%s", why)
	}
	return w
}

func (p *parser) timeWindow(w *plan.Window) {
	if p.take("unbounded") {
		w.Kind = plan.Unbounded
		return
	}
	w.Kind, w.Size = plan.Sliding, p.duration()
	if p.take("slide") {
		w.Kind, w.Slide = plan.Hopping, p.duration()
	}
	if p.take("zone") {
		if name := p.peek(0); len(name) < 3 || name[0] != '\'' || name[len(name)-1] != '\'' {
			p.failAt(p.next, "a zone's name in single quotes is missing here\nWrite it like this: ZONE 'Asia/Shanghai'")
			return
		}
		w.Zone = strings.Trim(p.words[p.next].text, "'")
		p.next++
	}
}

func (p *parser) sample(w *plan.Window) {
	p.next++
	first := p.next
	w.Percent = p.number()
	if !(w.Percent > 0 && w.Percent <= 100) {
		p.failAt(first, "a sample must be above 0 and at most 100 percent")
	}
	if !p.take("%") {
		p.expect("percent", "SAMPLE 10 PERCENT BY station")
	}
	if p.take("by") {
		w.Stratum = p.name()
	}
}

var isNumber = regexp.MustCompile(`^\d[\d_]*$`).MatchString

func (p *parser) number() float64 {
	text := p.peek(0)
	if !isNumber(text) {
		p.failAt(p.next, "a number is missing here\nPut a space between a number and its unit, as in 10 MINUTES.")
		return 1
	}
	p.next++
	if p.peek(0) == "." && isNumber(p.peek(1)) {
		text, p.next = text+"."+p.peek(1), p.next+2
	}
	n, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // one that is too large is infinite, and past every limit
	return n
}

func (p *parser) rows() int64 {
	first := p.next
	n := p.number()
	if n < 1 || n > plan.MaxRows || n != float64(int64(n)) {
		p.failAt(first, "a window holds a whole number of rows, from 1 to %d", plan.MaxRows)
		return 1
	}
	return int64(n)
}

var units = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// duration returns microseconds.
func (p *parser) duration() int64 {
	first := p.next
	n := p.number()
	unit, ok := units[strings.TrimSuffix(p.peek(0), "s")]
	if !ok {
		p.failAt(p.next, "a unit of time is missing here, or is not known\nThe units are MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS and WEEKS.")
		return 1
	}
	p.next++
	micros := n*float64(unit.Microseconds()) + 0.5
	if micros < 1000 || micros > plan.MaxSpan+1 {
		p.failAt(first, "a window's times are from 1 millisecond to 3,660 days")
		return 1
	}
	return int64(micros)
}

func (p *parser) name() string {
	if !isName(p.peek(0)) {
		p.failAt(p.next, "a column's name is missing here")
		return ""
	}
	// A doubled quote ends one word and begins the next.
	name := p.words[p.next].text
	for p.next++; name[0] == '"' && strings.HasPrefix(p.peek(0), `"`) && p.words[p.next].at == p.end(); p.next++ {
		name += p.words[p.next].text
	}
	if name[0] == '"' {
		return strings.ReplaceAll(strings.TrimSuffix(name[1:], `"`), `""`, `"`)
	}
	return name
}

func (p *parser) names() []string {
	names := []string{p.name()}
	for p.take(",") {
		names = append(names, p.name())
	}
	return names
}
