package dist

import (
	"runtime"
	"testing"

	"github.com/edged/edged/internal/dev/dist/disttest"
	"github.com/edged/edged/internal/job/runner/runnertest"
)

const (
	boardConfig = `[tables.visits]
path = "data/visits.csv"

[tables.log]
path = "/opt/log.db"
table = "log"

[commands.look]
run = ["sh", "-c", "head -1 /proc/stat; touch /opt/open/file 2>&1; grep NoNewPrivs /proc/self/status"]
`
	answers = `[ "$(edged query --format csv 'SELECT sum(cost) AS cost FROM visits')" = "$(printf 'cost\n42')" ]`
	mainPID = "systemctl show --value --property MainPID edged"
	// asLogin runs a command as a user who has logged in.
	asLogin = "setpriv --reuid pi --regid pi --init-groups --reset-env "
)

// TestOnDebian12 takes one board through its life, so each step needs those before it.
func TestOnDebian12(t *testing.T) {
	t.Parallel()
	deb, binary := disttest.File(t, "_"+runtime.GOARCH+".deb"), disttest.Binary(t, runtime.GOARCH)
	b := newBoard(t)
	b.copyIn(deb, "/root/edged.deb")
	b.copyIn(binary, "/root/edged")
	b.copyIn(runnertest.Build(t, runnertest.Guest), "/srv/guest.wasm")

	b.on(b.installIntoAnImage, "/usr/bin/sleep", "infinity")
	b.booted(func() {
		b.makeACluster()
		b.workUnderTheHardening()
		b.logIn()
		b.beFoundByAnotherNode()
		b.misconfigure()
		b.upgrade()
	})
	b.booted(func() {
		b.sh(answers)
		b.backUpAndRestore()
		b.freeze()
		b.purge()
		b.installFromTheTarball()
	})
}

func (b *board) installIntoAnImage() {
	b.sh("dpkg --install /root/edged.deb", "sudo edged init")
	b.sh(`edged version | grep -F "edged $(dpkg-query --show --showformat '${Version}' edged | tr '~' -) "`)
	b.sh("useradd --create-home pi; "+asLogin+"edged demo", "The packed file unpacks to the original", "run the demo with --keep")
	// It exits 0 even for a key that it does not know.
	if out := b.sh("systemd-analyze verify /lib/systemd/system/edged.service"); out != "" {
		b.t.Errorf("systemd-analyze verify says:\n%s", out)
	}
	b.sh("systemd-analyze security --offline=true --threshold=20 /lib/systemd/system/edged.service")
}

func (b *board) makeACluster() {
	b.sh("systemctl is-enabled edged; systemctl show edged", "ActiveState=inactive", "ConditionResult=no", "NRestarts=0")
	b.fails("edged status", "sudo edged init")
	b.fails(asLogin+"edged init --name hub", "with sudo")
	host(b.t, disttest.Program(b.t, "sqlite3"), b.root+"/opt/log.db", "PRAGMA journal_mode = WAL; CREATE TABLE log(line TEXT); INSERT INTO log VALUES ('opened')")
	b.sh("edged init --name hub", "sudo systemctl start edged")
	b.fails("edged status", "sudo systemctl start edged")
	b.write("/var/lib/edged/data/visits.csv", "ward,cost\nnorth,40\nsouth,2\n")
	b.write("/var/lib/edged/edged.toml", boardConfig)
	b.sh("edged doctor", "table visits loads")
	// With no wait between them, since the start ends only when the node is ready.
	b.sh("systemctl start edged; " + answers)
	b.sh("edged key export /root/cluster.key; systemctl stop edged; rm /var/lib/edged/state/cluster-key; edged key import /root/cluster.key")
	b.sh(`[ -z "$(find /var/lib/edged/state ! -user edged)" ]; systemctl start edged`)
}

func (b *board) workUnderTheHardening() {
	b.sh("edged query 'FROM log'", "opened")
	b.sh("mkdir -m 777 /opt/open; install -d -o edged /srv/jobs; echo hello > /srv/jobs/in")
	b.sh("cd /srv/jobs; edged task run --wasm /srv/guest.wasm --input in --output wasm -- upper; cat wasm/in.out", "HELLO")
	b.sh("cd /srv/jobs; edged task run --command look --input in --output native; cat native/in.out", "cpu  ", "Read-only file system", "NoNewPrivs:\t1")
}

func (b *board) logIn() {
	b.fails(asLogin+"edged query 'SELECT 1'", "sudo usermod -aG edged")
	b.sh("usermod -aG edged pi; "+asLogin+"edged query 'FROM visits'", "north")
	b.sh(asLogin + "cp /etc/hostname /var/lib/edged/data/")
	b.fails(asLogin+"cat /var/lib/edged/state/identity", "Permission denied")
}

func (b *board) beFoundByAnotherNode() {
	b.sh(`edged join --dir /root/lab "$(edged invite --name lab)"; edged doctor --dir /root/lab --format csv || true`,
		"mdns,ok,an answer came from hub", "another program has port 7420", "the port of hub is open at 192.0.2.1:7420")
	b.sh("edged member revoke lab")
}

func (b *board) misconfigure() {
	b.write("/home/pi/notes.csv", "a\n1\n")
	b.write("/var/lib/edged/edged.toml", boardConfig+"[tables.notes]\npath = '/home/pi/notes.csv'\n[tables.scrap]\npath = '/tmp/*.csv'\n")
	b.fails("chmod 700 /home/pi; edged doctor", "/home/pi is closed to the node's user", "the service cannot see", "sudo edged reload")
	b.sh("systemctl reload edged; edged tables", "notes")

	b.write("/var/lib/edged/edged.toml", "levl = 1\n")
	b.fails("systemctl reload edged")
	b.sh(answers)
	b.fails("systemctl restart edged")
	b.sh("systemctl show edged", "ActiveState=failed", "ExecMainStatus=2")
	b.fails("edged doctor", "line 1: levl is an unknown key")
	b.write("/var/lib/edged/edged.toml", boardConfig)

	b.fails("chown root /var/lib/edged/state/identity; edged doctor", "sudo chown -R edged:edged /var/lib/edged/state")
	b.sh("chown -R edged:edged /var/lib/edged/state; systemctl start edged; edged doctor")
}

// keepsTheNode checks that the cluster key, the roster and the tables have come through.
func (b *board) keepsTheNode() {
	b.t.Helper()
	b.sh("edged key export | cmp - /root/cluster.key; edged member list; "+answers, "revoked")
}

func (b *board) upgrade() {
	b.sh(`cd /root; dpkg-deb --raw-extract edged.deb next; sed -i 's/^Version: .*/&+next/' next/DEBIAN/control; dpkg-deb -Znone --build next`)
	before := b.sh(mainPID)
	b.sh("apt-get install --yes /root/next.deb", "+next")
	if after := b.sh(mainPID); after == before {
		b.t.Error("the upgrade left the old daemon running")
	}
	b.keepsTheNode()
}

func (b *board) backUpAndRestore() {
	b.sh("systemctl stop edged; tar -czf /root/hub.tar.gz -C /var/lib edged; rm -r /var/lib/edged")
	b.sh("tar -xzf /root/hub.tar.gz -C /var/lib; systemctl start edged")
	b.keepsTheNode()
}

func (b *board) freeze() {
	const dropIn = "/etc/systemd/system/edged.service.d"
	b.sh("mkdir " + dropIn + `; printf '[Service]\nWatchdogSec=5\nRestartSec=1\n' > ` + dropIn + "/quick.conf; systemctl daemon-reload; systemctl restart edged")
	frozen := b.sh(mainPID)
	b.sh("kill -STOP " + frozen)
	b.until("[ $(" + mainPID + ") != " + frozen + " ] && systemctl is-active edged")
	b.sh("journalctl --unit edged --grep 'Watchdog timeout'")
	b.sh("rm -r " + dropIn + "; systemctl daemon-reload; systemctl restart edged")
}

func (b *board) purge() {
	b.fails("/root/edged service install", "has already set the service up")
	b.fails("edged service uninstall", "apt remove edged")
	b.sh("apt-get remove --yes edged")
	b.fails("systemctl is-active edged")
	b.sh("apt-get install --yes /root/next.deb")
	b.keepsTheNode()
	b.sh("apt-get purge --yes edged", "keeping the keys and data in /var/lib/edged")
	b.sh(`[ -z "$(find /etc/systemd /lib/systemd /usr/bin -name 'edged*')" ]`)
}

func (b *board) installFromTheTarball() {
	b.sh("/root/edged service install; systemctl is-enabled edged", "It is running")
	b.keepsTheNode()
	b.fails("dpkg --install /root/edged.deb", "sudo edged service uninstall")
	b.sh("edged service install", "It is running")
	b.sh("edged service uninstall; [ ! -e /usr/local/bin/edged ]; [ -e /var/lib/edged/state/cluster-key ]")
	b.fails("systemctl is-active edged")

	b.fails("/root/edged service install --dir /etc", "holds other files")
	b.fails("/root/edged service install --dir /home/pi/node", "/home/pi is closed")
	b.sh("/root/edged service install --dir /opt/nodes/one; edged init --dir /opt/nodes/one --name one")
	b.sh("edged service install; edged status --dir /opt/nodes/one", "with its node in /opt/nodes/one", "It is running")
}
