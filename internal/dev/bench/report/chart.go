package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's geometry, in pixels. Each run has a panel, with a plot in it.
const (
	chartWidth  = 880
	panelHeight = 340
	plotLeft    = 64
	plotRight   = chartWidth - 12
	plotTop     = 62
	plotBottom  = panelHeight - 44
)

// ink is a grey with a contrast above 4 on both white and near black. The chart
// has no background, since an SVG in a page cannot tell which theme the page has.
const ink = "#777f89"

// marker is how a series is drawn. Shapes differ as well as colours, for readers who cannot tell those apart.
type marker struct{ color, path string }

var (
	floorMarker   = marker{ink, "m-9-1h18v2h-18z"}
	systemMarkers = map[string]marker{
		Edged:    {"#2b83e2", "m-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0z"},
		Postgres: {"#d96c12", "m-5-5h10v10h-10z"},
	}
	ablationMarkers = []marker{{"#b060c8", "m0-4.5l4.5 8h-9z"}, {"#1f9d74", "m0-5l4 5l-4 5l-4-5z"}, {"#d9527a", "m0 4.5l4.5-8h-9z"}}
)

// Chart returns an SVG of each query's time, on a logarithmic scale, with a panel for each run.
func Chart(runs []Run) string {
	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="%s">
<title>Time of each query, on a logarithmic scale</title>
`, chartWidth, panelHeight*len(runs), ink)
	for i, r := range runs {
		fmt.Fprintf(&c, "<g transform=\"translate(0 %d)\">\n", i*panelHeight)
		c.panel(r)
		c.WriteString("</g>\n")
	}
	c.WriteString("</svg>\n")
	return c.String()
}

// series has a point for each query, and then one for the mean.
type series struct {
	name   string
	marker marker
	points []Result
}

func (r Run) series() []series {
	var all []series
	ablations := 0
	for _, s := range r.Systems {
		m, ok := systemMarkers[s.Name]
		if !ok {
			m = ablationMarkers[ablations%len(ablationMarkers)]
			ablations++
		}
		var points []Result
		for _, q := range r.Queries {
			points = append(points, s.Results[q])
		}
		all = append(all, series{s.title(), m, append(points, r.overall(s))})
	}
	var floor []Result
	for _, q := range r.Queries {
		floor = append(floor, Result{MS: r.FloorMS[q]})
	}
	return append(all, series{"floor", floorMarker, append(floor, Result{MS: r.overallFloor()})})
}

// axis is a logarithmic scale between two powers of ten.
type axis struct{ low, high float64 }

func axisFor(all []series) axis {
	a := axis{math.Inf(1), math.Inf(-1)}
	for _, s := range all {
		for _, p := range s.points {
			if p.Failure == "" {
				a = axis{min(a.low, math.Floor(math.Log10(p.MS))), max(a.high, math.Floor(math.Log10(p.MS))+1)}
			}
		}
	}
	return a
}

func (a axis) y(ms float64) float64 {
	return plotBottom - (math.Log10(ms)-a.low)/(a.high-a.low)*(plotBottom-plotTop)
}

type canvas struct{ strings.Builder }

func (c *canvas) panel(r Run) {
	all := r.series()
	scale := axisFor(all)
	c.text(plotLeft, 18, `font-size="15" font-weight="bold"`, r.String())
	note := "lower is faster"
	for _, s := range r.Systems {
		if r.overall(s).TimedOut {
			note = "lower is faster; hollow marks are lower bounds"
		}
	}
	c.text(plotRight, panelHeight-8, `text-anchor="end"`, note)
	c.legend(all)
	c.gridLines(scale)

	// The mean stands apart, in the room of three queries.
	step := float64(plotRight-plotLeft) / float64(len(r.Queries)+3)
	for i := range len(r.Queries) + 1 {
		x, label, style := plotRight-1.5*step, "geo. mean", `text-anchor="middle" font-weight="bold" font-size="12"`
		if i < len(r.Queries) {
			x, label, style = plotLeft+step*(float64(i)+0.5), fmt.Sprint(r.Queries[i]), `text-anchor="middle"`
		}
		c.text(x, plotBottom+18, style, label)
		c.line(x, plotTop, x, plotBottom, 0.15)
		for j := len(all) - 1; j >= 0; j-- { // the first series ends up on top
			if p := all[j].points[i]; p.Failure == "" {
				c.point(x, scale.y(p.MS), all[j].marker, p.TimedOut)
			}
		}
	}
	c.text(plotLeft, panelHeight-8, "", "query")
}

func (c *canvas) legend(all []series) {
	x := float64(plotLeft + 6)
	for _, s := range all {
		c.point(x, 39, s.marker, false)
		c.text(x+13, 43, "", s.name)
		x += 38 + 7*float64(len(s.name))
	}
}

func (c *canvas) gridLines(scale axis) {
	for power := scale.low; power <= scale.high; power++ {
		ms := math.Pow(10, power)
		label := fmt.Sprintf("%g ms", ms)
		if ms >= 1000 {
			label = fmt.Sprintf("%g s", ms/1000)
		}
		c.line(plotLeft, scale.y(ms), plotRight, scale.y(ms), 0.5)
		c.text(plotLeft-8, scale.y(ms)+4, `text-anchor="end"`, label)
		for times := 2.0; times < 10 && power < scale.high; times++ {
			c.line(plotLeft, scale.y(ms*times), plotRight, scale.y(ms*times), 0.1)
		}
	}
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, "<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2, opacity float64) {
	fmt.Fprintf(c, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" opacity=\"%g\"/>\n", x1, y1, x2, y2, ink, opacity)
}

func (c *canvas) point(x, y float64, m marker, hollow bool) {
	paint := fmt.Sprintf(`fill="%s"`, m.color)
	if hollow {
		paint = fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2"`, m.color)
	}
	fmt.Fprintf(c, "<path d=\"M%.1f %.1f%s\" %s/>\n", x, y, m.path, paint)
}
