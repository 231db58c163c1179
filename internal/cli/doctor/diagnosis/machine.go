package diagnosis

import "time"

const (
	// maxSkew is a stream's default lateness, past which a clock makes events late.
	maxSkew = 5 * time.Second
	// lowDisk leaves room for a query to spill and for an upgrade.
	lowDisk   = 500e6
	lowMemory = 64e6
	// A Raspberry Pi slows its cores from hotCelsius, and more from tooHotCelsius.
	hotCelsius    = 80
	tooHotCelsius = 85
)

// Clock is this machine's.
type Clock struct {
	Now time.Time
	// LastWrite is when a file of the state last changed.
	LastWrite time.Time
	// Synchronised says that, by the kernel, a time server keeps it.
	Synchronised bool
}

func (f Facts) clock() (all []Finding) {
	const set = "turn time keeping on with `sudo timedatectl set-ntp true`, or with no time server in reach, set it with `sudo date -s`."
	c := f.Clock
	if behind := c.LastWrite.Sub(c.Now); !c.LastWrite.IsZero() && behind > time.Minute {
		all = append(all, found(Warning, "it reads %s, which is before the state was last written, on %s", c.Now.Format(time.DateTime), c.LastWrite.Format(time.DateTime)).
			fix("If it is wrong, %s", set))
	}
	agree := 0
	for _, p := range f.Peers {
		switch {
		case !p.Alive:
		case p.ClockOffset.Abs() <= maxSkew:
			agree++
		default:
			way := "ahead of"
			if p.ClockOffset < 0 {
				way = "behind"
			}
			wrong := "On the one that is wrong"
			if c.Synchronised {
				wrong = "On " + p.Name
			}
			all = append(all, found(Warning, "the clock of %s is %v %s this one", p.Name, p.ClockOffset.Abs().Round(time.Second), way).fix("%s, %s", wrong, set))
		}
	}
	switch {
	case len(all) > 0:
		return all
	case agree > 0:
		return []Finding{found(OK, "it is within %v of %s", maxSkew, count(agree, "other node"))}
	case c.Synchronised:
		return []Finding{found(OK, "a time server keeps it")}
	}
	return []Finding{found(Warning, "it reads %s, and no time server keeps it", c.Now.Format(time.DateTime+" MST")).fix("If it is wrong, %s", set)}
}

// Disk is the one that holds the state.
type Disk struct {
	Free, Total uint64
	// Problem says why it takes no writes.
	Problem error
	// Promised is how much more the logs of streams may grow.
	Promised uint64
}

func (f Facts) disk() []Finding {
	switch d := f.Disk; {
	case d.Problem != nil:
		return []Finding{failure(d.Problem, "Check the disk.")}
	case d.Promised > d.Free:
		return []Finding{found(Warning, "%s is free, and the streams may grow by %s", size(d.Free), size(d.Promised)).fix("Lower their retain_size, or free some room.")}
	case d.Free < lowDisk:
		return []Finding{found(Warning, "only %s of %s is free", size(d.Free), size(d.Total)).
			fix("Free some room, as with `sudo apt clean` and `sudo journalctl --vacuum-size=50M`.")}
	default:
		return []Finding{found(OK, "%s of %s is free", size(d.Free), size(d.Total))}
	}
}

// Memory is the machine's or the container's, in bytes.
type Memory struct {
	Total, Available uint64
	// Limit is the config's memory_limit, or 0 if none applies.
	Limit uint64
}

func (f Facts) memory() (all []Finding) {
	m := f.Memory
	// A query can peak at one and a half times its limit.
	if m.Limit > m.Total/2 {
		all = append(all, found(Warning, "memory_limit is %s of %s, so a large query may get the daemon killed", size(m.Limit), size(m.Total)).
			fix("Remove memory_limit from the config. Its default suits the machine."))
	}
	if m.Available < lowMemory {
		all = append(all, found(Warning, "only %s of %s is available", size(m.Available), size(m.Total)).fix("Stop other programs, such as the desktop, or lower memory_limit."))
	}
	return orElse(all, "%s of %s is available", size(m.Available), size(m.Total))
}

func (f Facts) temperature() []Finding {
	const remedy = "Fit a heat sink or a fan, or let more air reach it."
	switch {
	case f.Celsius == 0:
		return []Finding{found(OK, "this machine has no sensor")}
	case f.Celsius >= tooHotCelsius:
		return []Finding{found(Failed, "%.0f °C, which is a board's limit", f.Celsius).fix(remedy)}
	case f.Celsius >= hotCelsius:
		return []Finding{found(Warning, "%.0f °C, at which a board slows down", f.Celsius).fix(remedy)}
	}
	return []Finding{found(OK, "%.0f °C", f.Celsius)}
}
