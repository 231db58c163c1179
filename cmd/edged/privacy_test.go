//go:build cgo

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	clinicTable = "[tables.visits]\npath = 'visits.csv'\nlevel = 0\n"
	clinicRules = clinicTable + "columns.diagnosis.level = 3\ncolumns.cost.level = 1\n" +
		"[[tables.visits.release]]\nlevel = 0\naggregates = ['count(*)', 'avg(cost)']\nby = ['ward']\nmin_rows = 2\n"
	clinicVisits = "ward,diagnosis,cost\neast,secret-flu,10\neast,secret-gout,20\nwest,secret-flu,900\n"
)

func startClinic(t *testing.T) (clinic, doctor, kiosk *node) {
	nodes := startCluster(t, spec{name: "clinic", level: 3, config: clinicRules, files: map[string]string{"visits.csv": clinicVisits}},
		spec{name: "doctor", level: 3}, spec{name: "kiosk", config: "[tables.wards]\npath = 'w.csv'", files: map[string]string{"w.csv": "ward,beds\neast,3\nwest,4\n"}})
	return nodes[0], nodes[1], nodes[2]
}

// holds returns the files in a node's folder, and its log, that have a text.
func (n *node) holds(text string) (found []string) {
	must(n.t, filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() && strings.Contains(string(data), text) {
			found = append(found, path)
		}
		return err
	}))
	if strings.Contains(n.daemon.stderr.String(), text) {
		found = append(found, "its log")
	}
	return found
}

func TestAClinicsPolicyFromTheCommandLine(t *testing.T) {
	t.Parallel()
	clinic, doctor, kiosk := startClinic(t)
	const averages = "SELECT ward, avg(cost) AS mean, max(beds) AS beds FROM visits JOIN wards USING (ward) GROUP BY ward ORDER BY ward"
	released := kiosk.run("query", "--format", "csv", averages)
	if got := released.ok(); got != "ward,mean,beds\neast,15.0,3\n" || !strings.Contains(released.stderr, "warning: the answer is released") {
		t.Errorf("the kiosk got %q, and was told %q", got, released.stderr)
	}
	if exact := doctor.run("query", "--format", "csv", averages); !strings.HasSuffix(exact.ok(), "west,900.0,4\n") || exact.stderr != "" {
		t.Errorf("the doctor got %q, and was told %q", exact.stdout, exact.stderr)
	}
	kiosk.run("query", "SELECT diagnosis, avg(cost) FROM visits GROUP BY ALL").fails(3, "column diagnosis", "count(*), avg(cost) by ward")
	kiosk.run("query", "SELECT diagnosis::INT FROM visits").fails(3)
	doctor.run("query", "SELECT diagnosis::INT FROM visits JOIN wards USING (ward)").fails(1, "secret-")
	doctor.run("explain", "--as", "kiosk", "FROM visits").fails(3, "kiosk has level 0")
	if got := kiosk.run("explain", "--as", "doctor", "FROM visits").ok(); !strings.HasPrefix(got, "doctor would be answered") {
		t.Errorf("the kiosk was shown %s", got)
	}

	type column struct {
		Column  string
		Level   int
		Readers []string
	}
	if got, want := fmt.Sprint(rows[column](kiosk.run("tables", "visits", "--format", "json"))),
		"[{ward 0 [clinic doctor kiosk]} {diagnosis 3 [clinic doctor]} {cost 1 [clinic doctor]} {count(*), avg(cost) by ward 0 [clinic doctor kiosk]}]"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	type entry struct {
		Requester string
		Released  bool
	}
	for flags, want := range map[string][]entry{
		"--member kiosk --table VISITS --since 1h": {{"kiosk", true}}, "--member doctor --since 2001-02-03": {{"doctor", false}},
		"--table wards --member kiosk --until 1h": nil, "--table other": nil, "--since 2999-01-01T00:00Z": nil,
	} {
		if got := slices.Compact(rows[entry](clinic.run("audit", append(strings.Fields(flags), "--format", "json")...))); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", flags, got, want)
		}
	}
	clinic.run("audit", "--since", "yesterday").fails(2, "neither an age")

	kiosk.stop()
	if found := kiosk.holds("secret"); found != nil || clinic.holds("secret") == nil {
		t.Errorf("the kiosk has the marker in %q", found)
	}
}

func TestAPolicyOutlastsBadEditsAndRenamedColumns(t *testing.T) {
	t.Parallel()
	clinic, _, kiosk := startClinic(t)
	const misspelt = clinicTable + "[tables.visits.columns.diagnsis]\nlevel = 3\n"
	for text, want := range map[string]string{
		misspelt: `line 6: table visits cannot have a label on \"diagnsis\": its files have no such column`,
		strings.Replace(clinicRules, "avg(cost)", "avg(ward)", 1): "line 8: table visits cannot have a rule that releases",
		strings.Replace(clinicRules, "['ward']", "['wing']", 1):   `no column \"wing\"`,
	} {
		if logged := clinic.reload(text); !strings.Contains(logged, "keeping the old config") || !strings.Contains(logged, want) {
			t.Errorf("the clinic logged %s\nwant %s", logged, want)
		}
		kiosk.run("query", "SELECT diagnosis FROM visits").fails(3)
	}
	if logged := clinic.reload(clinicRules + "allow = ['kiosk', 'tonw']"); !strings.Contains(logged, `has \"tonw\", which matches no known member`) {
		t.Errorf("the clinic logged %s", logged)
	}
	clinic.run("status").says("matches no known member")

	// The file has changed and not the config, so the node still starts.
	clinic.write("visits.csv", strings.Replace(clinicVisits, "diagnosis", "dx", 1))
	kiosk.run("query", "SELECT ward FROM visits").fails(4, `lacks the labelled column "diagnosis"`)
	clinic.restart()
	clinic.run("status").says("visits.csv; if the column has a new name")
	kiosk.awaitPeer("clinic", true)
	kiosk.run("query", "SELECT dx FROM visits").fails(4, "lacks the labelled column")

	clinic.stop()
	clinic.configure(misspelt)
	clinic.run("run").fails(2, "line 6", "Its columns are ward, dx, cost.")
}

func TestALoweredNodeKeepsItsTablesLabels(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, spec{name: "first", level: 2}, spec{name: "kiosk"},
		spec{name: "owner", level: 2, config: "[tables.t]\npath = 't.csv'", files: map[string]string{"t.csv": "a\n7\n"}})
	first, kiosk, owner := nodes[0], nodes[1], nodes[2]
	edged(t, "member", "set", "owner", "--level", "0", "--dir", first.dir).ok()
	owner.daemon.awaitLog("adopted a new certificate")
	kiosk.run("query", "FROM t").fails(3, "labelled level 2")
	first.run("query", "FROM t").ok()
	owner.reload("[tables.t]\npath = 't.csv'\nlevel = 0")
	kiosk.run("query", "FROM t").ok()
}
