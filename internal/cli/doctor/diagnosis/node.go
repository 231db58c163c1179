package diagnosis

import "strings"

// Member is what the state says.
type Member struct {
	Name string
	// Problems say why files of the state do not load.
	Problems []error
	// Foreign lists the files of the state that the service's user should own, and does not.
	Foreign []string
}

func (f Facts) member() (all []Finding) {
	if foreign := f.Member.Foreign; len(foreign) > 0 {
		all = append(all, found(Failed, "another user owns %s of the state, such as %s", count(len(foreign), "file"), foreign[0]).
			fix("Give them back with `sudo chown -R edged:edged %s/state`.", f.Dir))
	}
	for _, err := range f.Member.Problems {
		all = append(all, failure(err, "Restore the state from a backup."))
	}
	return orElse(all, "%s holds the member %s", f.Dir, f.Member.Name)
}

// Config is what came of reading edged.toml.
type Config struct {
	File    string
	Absent  bool
	Problem error
	// Strangers tell of terms in allow lists that match no member.
	Strangers []string
	// Commands say why declared commands cannot run.
	Commands []string
}

func (f Facts) config() (all []Finding) {
	c := f.Config
	if c.Problem != nil {
		return []Finding{failure(c.Problem, "Mend that line of the config.")}
	}
	for _, line := range c.Strangers {
		all = append(all, found(Warning, "%s", line).fix("Check its spelling against `edged member list`."))
	}
	for _, line := range c.Commands {
		all = append(all, found(Failed, "%s", line).fix("Install the program, or give its full path in run."))
	}
	if d := f.Daemon; d != nil && d.Stale {
		all = append(all, found(Warning, "%s has changed, and the daemon still has the old one, with its labels", c.File).fix("Run %s.", f.reload()))
	} else if d != nil && len(d.NeedsRestart) > 0 {
		all = append(all, found(Warning, "a change to %s is not yet in force", strings.Join(d.NeedsRestart, ", ")).fix("%s", f.restart()))
	}
	if c.Absent {
		return orElse(all, "there is no %s, so all is at its default", c.File)
	}
	return orElse(all, "%s is valid", c.File)
}

// DaemonState is how a node's daemon answered.
type DaemonState int

// The states of a daemon.
const (
	Stopped DaemonState = iota
	Starting
	// Failing is for one that is silent or refuses.
	Failing
	Ready
)

// Daemon is what a node's daemon said of itself.
type Daemon struct {
	State   DaemonState
	Problem error
	// Version is the daemon's, and Installed that of the program that asks.
	Version, Installed string
	// Stale says that the config in force is not the file's.
	Stale        bool
	NeedsRestart []string
	Warnings     []string
	// Unusable says why the other nodes cannot use this one, as when it is a clone.
	Unusable string
}

func (f Facts) daemon() (all []Finding) {
	d := f.Daemon
	if d == nil {
		return nil
	}
	seeLog := f.pick("See `sudo journalctl -u edged`.", "See the daemon's log.")
	switch d.State {
	case Stopped:
		return []Finding{found(Warning, "it is not running").
			fix("%s", f.pick("Start it with `sudo systemctl start edged`.", "Start it with `edged run`, and any --dir that you gave here."))}
	case Starting:
		return []Finding{found(Warning, "it is still starting").fix("Let it load its tables, and ask again.")}
	case Failing:
		return []Finding{failure(d.Problem, seeLog)}
	}
	if d.Unusable != "" {
		all = append(all, reported(Failed, d.Unusable, seeLog))
	}
	if d.Version != d.Installed {
		all = append(all, found(Warning, "it runs version %s, and this program is %s", d.Version, d.Installed).fix("%s", f.restart()))
	}
	for _, line := range d.Warnings {
		all = append(all, reported(Warning, line, seeLog))
	}
	return orElse(all, "it is ready, and runs version %s", d.Version)
}

// Table is one of the node's shards.
type Table struct {
	Name, Pattern string
	Files         int
	Bytes         uint64
	// Denied is a file or a folder that the node's user may not open.
	Denied string
	// Hidden says that the service's unit keeps the files from it.
	Hidden bool
	// Loaded says that an engine has tried the files. Problems are what it could not
	// do, and Notes what it read in a way that the owner may not expect.
	Loaded          bool
	Problems, Notes []string
}

func (f Facts) tables() (all []Finding) {
	for _, t := range f.Tables {
		move := "Move the files to " + f.Dir + "/data, and change the table's path"
		switch {
		case t.Hidden:
			all = append(all, found(Failed, "table %s is in a temporary folder, which the service cannot see: %s", t.Name, t.Pattern).fix("%s.", move))
		case t.Denied != "":
			all = append(all, found(Failed, "table %s cannot be read, since %s is closed to the node's user", t.Name, t.Denied).
				fix("%s", f.pick(move+", or let the user edged read them.", "Let the user who runs the node read it.")))
		case t.Files == 0:
			text := append(t.Problems, "table "+t.Name+" has no file with data at "+t.Pattern)[0]
			all = append(all, found(Failed, "%s", text).fix("Check the path, which is relative to edged.toml, and that its disk is mounted."))
		case len(t.Problems)+len(t.Notes) > 0:
			mend := "Mend the file, or set the table's keys to suit it and run " + f.reload() + "."
			for _, line := range t.Problems {
				all = append(all, reported(Failed, line, mend))
			}
			for _, line := range t.Notes {
				all = append(all, reported(Warning, line, mend))
			}
		case t.Loaded:
			all = append(all, found(OK, "table %s loads, from %s of %s", t.Name, count(t.Files, "file"), size(t.Bytes)))
		default:
			all = append(all, found(OK, "table %s has %s of %s, which can be opened; its rows were not checked", t.Name, count(t.Files, "file"), size(t.Bytes)))
		}
	}
	return all
}
