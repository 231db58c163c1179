package discovery

import "math"

// A condition travels with a node's link estimates, and so is never stored. It
// moves in steps, and only once a reading is well on its way to the next, so that
// one which wavers about a boundary costs no traffic.
const (
	loadStep = 0.25
	maxLoad  = 16
	// Degrees matter only from warm up, where a board is about to throttle.
	coolStep, warmStep = 10, 2.5
	warm               = 70
	maxTemperature     = 150
	// hysteresis is the share of a step by which a reading must differ.
	hysteresis = 0.75
)

// Condition is how hard a node's processor is working. The zero value is idle, or unknown.
type Condition struct {
	// Load is the share of its cores in use, in quarters.
	Load float64 `msgpack:",omitempty"`
	// Temperature is in °C, or 0 if unknown.
	Temperature float64 `msgpack:",omitempty"`
	// Machine is the same for nodes that run on the same cores, or 0 for one that has its own.
	Machine uint64 `msgpack:",omitempty"`
}

func (c Condition) bounded() Condition {
	bound := func(x, most float64) float64 {
		if x > 0 { // and so not NaN
			return min(x, most)
		}
		return 0
	}
	return Condition{bound(c.Load, maxLoad), bound(c.Temperature, maxTemperature), c.Machine}
}

// after returns what to tell the others, who were told c, after a reading.
func (c Condition) after(reading Condition) Condition {
	follow := func(told, now, step float64) float64 {
		if math.Abs(now-told) < hysteresis*step {
			return told
		}
		return math.Round(now/step) * step
	}
	reading = reading.bounded()
	degrees := float64(coolStep)
	if reading.Temperature > warm {
		degrees = warmStep
	}
	return Condition{follow(c.Load, reading.Load, loadStep), follow(c.Temperature, reading.Temperature, degrees), reading.Machine}
}

// sampleCondition takes a reading of this node.
func (l *linkTable) sampleCondition(reading Condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if next := l.conditions[l.self].after(reading); next != l.conditions[l.self] {
		l.conditions[l.self] = next
		l.versions[l.self]++
		l.changed()
	}
}

func (l *linkTable) condition(name string) Condition {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conditions[name]
}

func (l *linkTable) setCondition(name string, c Condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conditions[name] = c.bounded()
}
