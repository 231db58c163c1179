package diagnosis

import "time"

// renewalTime is how long before its end a certificate is warned of.
const renewalTime = 30 * 24 * time.Hour

// Listener is one that the config turns on.
type Listener struct {
	// Key is the config's.
	Key, Address string
	Number       uint16
	// Clash is another key that names the same port.
	Clash string
	// Held says that the daemon has the port, so that it was not tried.
	Held bool
	// Problem says why it cannot be opened, and Taken that another program has it.
	Problem error
	Taken   bool
}

func (f Facts) listeners() (all []Finding) {
	for _, l := range f.Listeners {
		switch {
		case l.Clash != "":
			all = append(all, found(Failed, "%s and %s both have port %d", l.Key, l.Clash, l.Number).fix("Set another port in one of them."))
		case l.Taken:
			all = append(all, portTaken(l.Key, l.Number, l.Problem))
		case l.Problem != nil:
			all = append(all, found(Failed, "%v", l.Problem).fix("Set %s to an address of this machine and a port above 1023.", l.Key))
		case l.Held:
			all = append(all, found(OK, "the daemon has %s, for %s", l.Address, l.Key))
		default:
			all = append(all, found(OK, "%s is free, for %s", l.Address, l.Key))
		}
	}
	return all
}

// Certificate is the one that the config gives the listeners.
type Certificate struct {
	File string
	// Problem says why it cannot be used with its key, and Denied that the node's user may not read one of them.
	Problem         error
	Denied          bool
	Begins, Expires time.Time
	// Shown is the end of the one that the daemon has, or the zero time.
	Shown time.Time
}

func (f Facts) certificate() []Finding {
	c, now := f.Certificate, f.Clock.Now
	if c == nil {
		return nil
	}
	replace := f.pick("`sudo edged tls --replace`", "`edged tls --replace`")
	renew := "Get a new one from your authority or with " + replace + ", and then run " + f.reload() + "."
	day := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	var finding Finding
	switch left := c.Expires.Sub(now); {
	case c.Denied:
		finding = found(Failed, "it cannot be used: %v", c.Problem).fix("Let %s read that file.", f.pick("the user edged", "the user who runs the node"))
	case c.Problem != nil:
		finding = found(Failed, "%s and its key cannot be used: %v", c.File, c.Problem).
			fix("Name a pair of PEM files in tls_cert and tls_key, or make one with %s.", replace)
	case left < 0:
		finding = found(Failed, "%s expired on %s", c.File, day(c.Expires)).fix("%s", renew)
	case now.Before(c.Begins):
		finding = found(Failed, "%s is not valid until %s", c.File, day(c.Begins)).fix("Check this machine's clock, or use the old certificate until then.")
	case left < renewalTime:
		finding = found(Warning, "%s expires on %s, in %s", c.File, day(c.Expires), count(int(left.Hours()/24), "day")).fix("%s", renew)
	case !c.Shown.IsZero() && !c.Shown.Equal(c.Expires):
		finding = found(Warning, "%s is new, and the daemon still shows one that ends on %s", c.File, day(c.Shown)).fix("Run %s.", f.reload())
		if c.Shown.Before(now) {
			finding.Result = Failed
		}
	default:
		finding = found(OK, "%s is valid until %s", c.File, day(c.Expires))
	}
	return []Finding{finding}
}
