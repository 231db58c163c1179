package diagnosis

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// healthy is a 512 MB board that runs the service.
func healthy() Facts {
	return Facts{
		Folder:  Folder{Dir: "/var/lib/edged", Service: true},
		Member:  Member{Name: "hub"},
		Daemon:  &Daemon{State: Ready, Version: "1.0.0", Installed: "1.0.0"},
		Config:  Config{File: "/var/lib/edged/edged.toml"},
		Port:    &Port{Address: "0.0.0.0:7420", Number: 7420, Held: true},
		MDNS:    &MDNS{Heard: []string{"lab"}},
		Peers:   []Peer{{Name: "lab", Seen: true, Alive: true, Nearby: true, RTT: 3 * time.Millisecond, ClockOffset: time.Second}},
		Clock:   Clock{Now: noon, LastWrite: noon.Add(-time.Hour)},
		Disk:    Disk{Free: 9e9, Total: 15e9},
		Memory:  Memory{Total: 440e6, Available: 200e6, Limit: 146e6},
		Celsius: 79,
		Tables:  []Table{{Name: "visits", Pattern: "/srv/*.csv", Files: 2, Bytes: 5000, Loaded: true}},
	}
}

func problems(f Facts) []Finding {
	return slices.DeleteFunc(Judge(f), func(f Finding) bool { return f.Result == OK })
}

func TestAHealthyBoardPassesEveryCheck(t *testing.T) {
	var checks []string
	for _, f := range Judge(healthy()) {
		checks = append(checks, f.Check)
		if f.Result != OK || f.Remedy != "" || f.Text == "" {
			t.Errorf("got %+v", f)
		}
	}
	if got := strings.Join(checks, " "); got != "state config daemon ports mdns peers clock disk memory temperature tables" {
		t.Errorf("the checks are %s", got)
	}
}

func TestEachFaultHasOneFindingAndItsRemedy(t *testing.T) {
	down := func(k Probe) func(*Facts) {
		return func(f *Facts) {
			f.Peers = append(f.Peers, Peer{Name: "van", Seen: true, Probe: k, Address: "192.0.2.9:7420"})
		}
	}
	listener := func(l Listener) func(*Facts) {
		l.Key, l.Number = "pg_listen", 7422
		return func(f *Facts) { f.Listeners = []Listener{l} }
	}
	// Its times are days from now.
	certificate := func(begins, expires, shown int) func(*Facts) {
		return func(f *Facts) {
			day := func(n int) time.Time { return f.Clock.Now.AddDate(0, 0, n) }
			f.Certificate = &Certificate{Begins: day(begins), Expires: day(expires), Shown: day(shown)}
		}
	}
	for _, tc := range []struct {
		spoil func(*Facts)
		want  Finding
	}{
		{func(f *Facts) { f.Member.Foreign = []string{"a", "b"} }, Finding{"state", Failed, "2 files", "chown -R edged:edged /var/lib/edged/state"}},
		{func(f *Facts) { f.Member.Problems = []error{errors.New("torn")} }, Finding{"state", Failed, "torn", "backup"}},
		{func(f *Facts) { f.Config.Problem = fault.New(fault.Invalid, "line 3").Fix("Did you mean level?") }, Finding{"config", Failed, "line 3", "mean level"}},
		{func(f *Facts) { f.Config.Commands = []string{"no ocr"} }, Finding{"config", Failed, "no ocr", "Install"}},
		{func(f *Facts) { f.Config.Strangers = []string{"labb"} }, Finding{"config", Warning, "labb", "member list"}},
		{func(f *Facts) { f.Daemon.Stale = true }, Finding{"config", Warning, "has changed", "sudo edged reload"}},
		{func(f *Facts) { f.Daemon.NeedsRestart = []string{"listen"} }, Finding{"config", Warning, "listen", "systemctl restart"}},
		{func(f *Facts) { f.Daemon.State = Stopped }, Finding{"daemon", Warning, "not running", "systemctl start"}},
		{func(f *Facts) { f.Daemon.State, f.Service = Stopped, false }, Finding{"daemon", Warning, "not running", "edged run"}},
		{func(f *Facts) { f.Daemon.State = Starting }, Finding{"daemon", Warning, "starting", "again"}},
		{func(f *Facts) { f.Daemon = &Daemon{State: Failing, Problem: errors.New("silent")} }, Finding{"daemon", Failed, "silent", "journalctl"}},
		{func(f *Facts) { f.Daemon.Installed = "1.1.0" }, Finding{"daemon", Warning, "1.1.0", "restart"}},
		{func(f *Facts) { f.Daemon.Warnings = []string{"stream air is not subscribed"} }, Finding{"daemon", Warning, "stream air", "journalctl"}},
		{func(f *Facts) { f.Daemon.Unusable = "it is a clone. Reflash one." }, Finding{"daemon", Failed, "it is a clone", "Reflash one."}},
		{func(f *Facts) { f.Port.Problem, f.Port.Taken = errors.New("in use"), true }, Finding{"ports", Failed, "another program", "sport = 7420"}},
		{func(f *Facts) { f.Port.Problem = errors.New("cannot assign") }, Finding{"ports", Failed, "cannot assign", "Set listen"}},
		{listener(Listener{Problem: errors.New("in use"), Taken: true}), Finding{"listeners", Failed, "another program", "another port in pg_listen"}},
		{listener(Listener{Problem: errors.New("cannot assign")}), Finding{"listeners", Failed, "cannot assign", "Set pg_listen"}},
		{listener(Listener{Clash: "listen"}), Finding{"listeners", Failed, "pg_listen and listen both have port 7422", "another"}},
		{func(f *Facts) { f.Certificate = &Certificate{Problem: errors.New("no PEM")} }, Finding{"certificate", Failed, "no PEM", "sudo edged tls --replace"}},
		{func(f *Facts) { f.Certificate = &Certificate{Problem: errors.New("denied"), Denied: true} }, Finding{"certificate", Failed, "denied", "user edged"}},
		{certificate(-9, -1, -1), Finding{"certificate", Failed, "expired on", "sudo edged reload"}},
		{certificate(-9, 29, 29), Finding{"certificate", Warning, "in 29 days", "tls --replace"}},
		{certificate(2, 99, 99), Finding{"certificate", Failed, "not valid until", "clock"}},
		{certificate(-9, 99, -1), Finding{"certificate", Failed, "still shows", "sudo edged reload"}},
		{certificate(-9, 99, 50), Finding{"certificate", Warning, "still shows", "sudo edged reload"}},
		{func(f *Facts) { f.Port.Offline = true }, Finding{"ports", Warning, "no network", "Wi-Fi"}},
		{func(f *Facts) { f.MDNS.Heard = nil }, Finding{"mdns", Warning, "no answer came from lab", "5353"}},
		{func(f *Facts) { f.MDNS.Problem = errors.New("no interface") }, Finding{"mdns", Warning, "no interface", "in peers"}},
		{func(f *Facts) { f.Peers[0].Relay = "shed" }, Finding{"peers", Warning, "only through shed", "firewall"}},
		{func(f *Facts) { f.Peers[0].RTT = time.Second }, Finding{"peers", Warning, "takes 1s", "cable"}},
		{func(f *Facts) { f.Peers[0].Problem = "it speaks protocol 2. Upgrade this node." }, Finding{"peers", Failed, "cannot use lab", "Upgrade this node."}},
		{down(Open), Finding{"peers", Warning, "its port is open", "frozen"}},
		{down(Refused), Finding{"peers", Warning, "is on, but nothing listens", "Start edged"}},
		{down(NoAnswer), Finding{"peers", Warning, "nothing answers at 192.0.2.9:7420", "power"}},
		{down(NoAddress), Finding{"peers", Warning, "no address", "Start edged"}},
		{func(f *Facts) { f.Seeds = []Seed{{"lob:7420", NoName}} }, Finding{"peers", Warning, "lob:7420", "spelling"}},
		{func(f *Facts) { f.Seeds = []Seed{{"lab:7402", Refused}} }, Finding{"peers", Warning, "lab:7402", "address"}},
		{func(f *Facts) { f.Peers[0].ClockOffset = -time.Hour }, Finding{"clock", Warning, "lab is 1h0m0s behind", "On the one that is wrong"}},
		{func(f *Facts) { f.Peers[0].ClockOffset, f.Clock.Synchronised = time.Minute, true }, Finding{"clock", Warning, "1m0s ahead", "On lab"}},
		{func(f *Facts) { f.Clock.Now = noon.AddDate(-3, 0, 0) }, Finding{"clock", Warning, "before the state", "timedatectl"}},
		{func(f *Facts) { f.Peers = nil }, Finding{"clock", Warning, "no time server", "timedatectl"}},
		{func(f *Facts) { f.Disk.Problem = fault.New(fault.Failed, "read-only").Fix("Replace the card.") }, Finding{"disk", Failed, "read-only", "the card"}},
		{func(f *Facts) { f.Disk.Free = 90e6 }, Finding{"disk", Warning, "only 90 MB of 15.0 GB", "apt clean"}},
		{func(f *Facts) { f.Disk.Promised = 10e9 }, Finding{"disk", Warning, "grow by 10.0 GB", "retain_size"}},
		{func(f *Facts) { f.Memory.Limit = 400e6 }, Finding{"memory", Warning, "400 MB of 440 MB", "Remove memory_limit"}},
		{func(f *Facts) { f.Memory.Available = 20e6 }, Finding{"memory", Warning, "only 20 MB", "Stop other"}},
		{func(f *Facts) { f.Celsius = 80 }, Finding{"temperature", Warning, "80 °C", "fan"}},
		{func(f *Facts) { f.Celsius = 86 }, Finding{"temperature", Failed, "86 °C", "fan"}},
		{func(f *Facts) { f.Tables[0].Files = 0 }, Finding{"tables", Failed, "/srv/*.csv", "mounted"}},
		{func(f *Facts) { f.Tables[0].Denied = "/home/pi" }, Finding{"tables", Failed, "/home/pi is closed", "/var/lib/edged/data"}},
		{func(f *Facts) { f.Tables[0].Notes = []string{"v is text"} }, Finding{"tables", Warning, "v is text", "Mend the file"}},
		{func(f *Facts) { f.Tables[0].Hidden = true }, Finding{"tables", Failed, "temporary folder", "/var/lib/edged/data"}},
		{func(f *Facts) { f.Tables[0].Problems = []string{"line 7 is ragged"} }, Finding{"tables", Failed, "line 7", "Mend the file"}},
	} {
		f := healthy()
		tc.spoil(&f)
		got := problems(f)
		if len(got) != 1 || got[0].Check != tc.want.Check || got[0].Result != tc.want.Result ||
			!strings.Contains(got[0].Text, tc.want.Text) || !strings.Contains(got[0].Remedy, tc.want.Remedy) {
			t.Errorf("want %+v, got %+v", tc.want, got)
		}
	}
}

func TestSilenceOnMDNSIsNoFaultWhereNothingRestsOnIt(t *testing.T) {
	for name, change := range map[string]func(*Facts){
		"peers are configured": func(f *Facts) { f.Seeds = []Seed{{"lab:7420", Open}} },
		"the peer is far away": func(f *Facts) { f.Peers[0].Nearby = false },
		"it is off":            func(f *Facts) { f.MDNS.Off = true },
	} {
		f := healthy()
		f.MDNS.Heard = nil
		change(&f)
		if len(problems(f)) > 0 {
			t.Errorf("%s: got %+v", name, problems(f))
		}
	}
}
