// Package diagnosis judges what was seen of a node and its machine, and gives a
// remedy for each thing that is wrong.
package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
)

// Result is how bad a finding is.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warning is for a node that works, but worse than it could or not for long.
	Warning Result = "warning"
	// Failed is for a node that cannot run, or cannot do some of what it is set to.
	Failed Result = "failed"
)

// Finding is one thing that was checked. Each that is not OK has a remedy.
type Finding struct {
	Check  string
	Result Result
	// Text is worded as a fault's cause is, and Remedy as its remedy.
	Text, Remedy string
}

// Facts is all that was seen. A pointer is nil for what could not be looked at, or
// does not apply.
type Facts struct {
	Folder
	Member      Member
	Daemon      *Daemon
	Config      Config
	Port        *Port
	Listeners   []Listener
	Certificate *Certificate
	MDNS        *MDNS
	Peers       []Peer
	Seeds       []Seed
	Clock       Clock
	Disk        Disk
	Memory      Memory
	Celsius     float64
	Tables      []Table
}

// Folder is where the member lives.
type Folder struct {
	Dir string
	// Service says that the system service owns it.
	Service bool
}

// pick returns the words for the service, or those for a daemon that is run by hand.
func (f Folder) pick(service, byHand string) string {
	if f.Service {
		return service
	}
	return byHand
}

func (f Folder) reload() string { return f.pick("`sudo edged reload`", "`edged reload`") }

func (f Folder) restart() string {
	return f.pick("Run `sudo systemctl restart edged`.", "Restart the daemon.")
}

// Judge returns the findings, in an order in which an earlier one may explain a later.
func Judge(f Facts) []Finding {
	return slices.Concat(
		under("state", f.member()),
		under("config", f.config()),
		under("daemon", f.daemon()),
		under("ports", f.port()),
		under("listeners", f.listeners()),
		under("certificate", f.certificate()),
		under("mdns", f.mdns()),
		under("peers", f.peers()),
		under("clock", f.clock()),
		under("disk", f.disk()),
		under("memory", f.memory()),
		under("temperature", f.temperature()),
		under("tables", f.tables()),
	)
}

func under(check string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Check = check
	}
	return findings
}

func found(result Result, format string, args ...any) Finding {
	return Finding{Result: result, Text: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// failure keeps an error's own remedy, if it has one.
func failure(err error, otherwise string) Finding {
	e := fault.From(err)
	if e.Remedy != "" {
		otherwise = e.Remedy
	}
	return Finding{Result: Failed, Text: e.Cause, Remedy: otherwise}
}

// reported takes a line from the daemon, which may end in a sentence of remedy.
func reported(result Result, line, otherwise string) Finding {
	if i := strings.LastIndex(line, ". "); i >= 0 && strings.HasSuffix(line, ".") {
		return Finding{Result: result, Text: line[:i], Remedy: line[i+len(". "):]}
	}
	return Finding{Result: result, Text: line, Remedy: otherwise}
}

// orElse returns the findings, or if there are none, that all is well.
func orElse(findings []Finding, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return []Finding{found(OK, format, args...)}
}

func size(bytes uint64) string {
	switch n := float64(bytes); {
	case n >= 1e9:
		return fmt.Sprintf("%.1f GB", n/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.0f MB", n/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.0f kB", n/1e3)
	}
	return fmt.Sprintf("%d B", bytes)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
