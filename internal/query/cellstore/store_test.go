//go:build cgo

package cellstore

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// owner is a lone node with a table t in a CSV file.
type owner struct {
	*Store
	cfg    Config
	tables *tables.Set
	t      testing.TB
	dir    string
	now    time.Time
}

func newOwner(t testing.TB) *owner {
	o := &owner{t: t, dir: t.TempDir(), now: time.Unix(1e9, 0)}
	m, log := meshtest.New(t, privacy.Member{Name: "owner", Level: 2})[0], slog.New(slog.DiscardHandler)
	d, err := discovery.Start(discovery.Config{Mesh: m, Dir: o.dir})
	must(t, err)
	e, err := engine.Open(engine.Options{Scratch: filepath.Join(o.dir, "scratch"), Memory: 256e6, Log: log})
	must(t, err)
	o.tables = tables.Start(tables.Options{Engine: e, Log: log})
	o.cfg = Config{Mesh: m, Engine: e, Shards: shards.NewLocal(o.tables, nil, e.Spool), Inventory: inventory.New(m, d, nil), Folder: state.Folder(o.dir), Log: log, Now: func() time.Time { return o.now }}
	o.Store = Start(o.cfg)
	t.Cleanup(func() {
		o.Close()
		d.Close()
		o.tables.Close()
		e.Close()
	})
	return o
}

func (o *owner) restart() {
	o.Close()
	o.Store = Start(o.cfg)
}

// reset starts again with no stored release, and with the lines under [tables.t].
func (o *owner) reset(settings string) {
	must(o.t, os.RemoveAll(o.cfg.Folder.Path()))
	o.restart()
	o.configure(settings)
}

func (o *owner) configure(settings string) {
	cfg, err := config.Parse(filepath.Join(o.dir, config.FileName), []byte("[tables.t]\npath = 't.csv'\n"+settings))
	must(o.t, err)
	apply, err := o.tables.Prepare(o.t.Context(), cfg.Tables, cfg, o.cfg.Mesh.Self())
	must(o.t, err)
	apply()
}

func (o *owner) write(text string) {
	// A new file each time, since two of one size can be written within one tick of the clock.
	path := filepath.Join(o.dir, "t.csv")
	must(o.t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(o.t, os.Rename(path+".new", path))
}

// release returns the rows of a rule's cells, which have the keys and then the measures by name.
func (o *owner) release(rule int) (rows []string, oldest time.Time, err error) {
	ctx, e := o.t.Context(), o.cfg.Engine
	o.tables.Recheck(ctx)
	shard, _ := o.cfg.Shards.Shard("t")
	scan, err := o.cfg.Shards.Scan(ctx, "t", shard.Schema(), shards.Times{})
	must(o.t, err)
	defer scan.Close()
	cells, err := o.Cells(ctx, scan, scan.Policy, scan.Releases[rule].Rule)
	if err != nil {
		return nil, oldest, err
	}
	defer cells.Data.Close()
	text, err := e.Make(ctx, engine.Fragment{SQL: "FROM c", Inputs: []engine.Input{cells.Input("c")}, Clock: e.Now(), Encoding: engine.Text})
	must(o.t, err)
	defer text.Data.Close()
	err = text.ReadText(func(row []*string) error {
		var values []string
		for _, value := range row {
			values = append(values, *cmp.Or(value, new("NULL")))
		}
		rows = append(rows, strings.Join(values, ","))
		return nil
	})
	return rows, cells.Oldest, err
}

func (o *owner) gives(rule int, csv, want string) {
	o.t.Helper()
	o.write(csv)

	rows, _, err := o.release(rule)
	if got := strings.Join(rows, "|"); err != nil || got != want {
		o.t.Errorf("got %q, %v, want %q, for\n%s", got, err, want, csv)
	}
}

func rule(level int, aggregates, by string, minRows int) string {
	return fmt.Sprintf("[[tables.t.release]]\nlevel = %d\naggregates = [%s]\nby = [%s]\nmin_rows = %d\n", level, aggregates, by, minRows)
}

func numbered(format string, first, last int) string {
	var b strings.Builder
	for i := first; i <= last; i++ {
		fmt.Fprintf(&b, format+"\n", i)
	}
	return b.String()
}

func TestEachKindOfChangeRenewsACellOnceItIsLarge(t *testing.T) {
	o := newOwner(t)
	o.reset(rule(0, "'count(*)', 'sum(v)'", "'k'", 3))
	const head = "id,k,v\n"
	o.gives(0, head+numbered("%d,a,%[1]d", 1, 6), "a,6,21")
	o.now = o.now.Add(time.Hour)
	o.gives(0, head+numbered("%d,a,%[1]d", 1, 4)+"5,a,50\n6,a,60\n", "a,6,21")
	if _, oldest, _ := o.release(0); o.now.Sub(oldest) != time.Hour {
		t.Errorf("a cell that stands was made at %v", oldest)
	}
	o.gives(0, head+numbered("%d,a,%[1]d", 1, 3)+numbered("%d,a,%[1]d0", 4, 6), "a,6,156")
	// A row that comes beside edits is not covered by them.
	o.gives(0, head+numbered("%d,a,%[1]d00", 1, 3)+numbered("%d,a,%[1]d0", 4, 7), "a,6,156")
	// In a window that rolls on, the count may move by one.
	o.gives(0, head+numbered("%d,a,%[1]d0", 4, 10), "a,7,490")
	o.gives(0, head+numbered("%d,a,%[1]d0", 7, 10), "a,4,340")
	o.gives(0, head+numbered("%d,a,%[1]d0", 9, 10), "a,4,340")
	o.gives(0, head+"10,a,100\n", "")
}

func TestRowsThatAreRestoredDoNotCoverAFewEdits(t *testing.T) {
	o := newOwner(t)
	o.reset(rule(0, "'sum(v)'", "'k'", 3))
	const head = "id,k,v\n"
	o.gives(0, head+numbered("%d,a,%[1]d", 1, 3), "a,6")
	o.gives(0, head+numbered("%d,a,%[1]d0", 1, 7), "a,280")
	o.gives(0, head+numbered("%d,a,%[1]d00", 1, 2)+"3,a,3\n", "a,280")
}

func TestRulesWithTheSameGroupsAreRenewedTogether(t *testing.T) {
	o := newOwner(t)
	o.reset(rule(0, "'sum(v)'", "'k'", 4) + rule(1, "'sum(v)'", "'k'", 2))
	const head = "k,v\n"
	o.gives(1, head+numbered("a,%d", 1, 4)+numbered("b,%d", 1, 2), "a,10|b,3")
	o.gives(0, head+numbered("a,%d", 1, 5)+numbered("b,%d", 1, 2), "a,10")
	o.gives(1, head+numbered("a,%d", 1, 8)+numbered("b,%d", 1, 2), "a,36|b,3")
	o.gives(0, head+numbered("a,%d", 1, 9)+numbered("b,%d", 1, 6), "a,36|b,21")
}

func TestEveryCellUnderAnOpenTotalKeepsUpWithAGrowingTable(t *testing.T) {
	o := newOwner(t)
	o.reset("level = 0\ncolumns.k.level = 2\n" + rule(0, "'count(*)'", "'k'", 5))
	for day := range 11 {
		o.write("k\n" + strings.Repeat("a\n", 100+15*day) + strings.Repeat("b\n", 50+9*day) + strings.Repeat("c\n", 20+6*day) + strings.Repeat("d\n", 10+day))
		// The cell c waits for d, or the total would give each new row of d away.
		want := fmt.Sprintf("[a,%d b,%d c,%d d,%d]", 100+15*day, 50+9*day, 20+30*(day/5), 10+5*(day/5))
		if rows, _, err := o.release(0); err != nil || fmt.Sprint(rows) != want {
			t.Errorf("on day %d got %v, %v, want %s", day, rows, err, want)
		}
	}
}

func TestKeysOfEveryUsualTypeComeBackAsTheyWere(t *testing.T) {
	o := newOwner(t)
	o.reset("columns.price.type = 'DECIMAL(9,2)'\n" + rule(0, "'max(price)', 'min(at)'", "'day', 'ratio', 'ok', 'name', 'price', 'at'", 2))
	o.gives(0, "day,ratio,ok,name,price,at\n"+strings.Repeat("2026-01-02,100.0,true,\"it's [a], b\",10.50,2026-01-02 00:00:00\n,1e300,,,100,2026-01-02 03:04:05.6\n", 2),
		"2026-01-02 00:00:00,2026-01-02,it's [a], b,true,10.50,100.0,10.50,2026-01-02 00:00:00|2026-01-02 03:04:05.6,NULL,NULL,NULL,100.00,1e+300,100.00,2026-01-02 03:04:05.6")
}

func TestAColumnThatChangesItsKindStopsTheRule(t *testing.T) {
	o := newOwner(t)
	o.reset(rule(0, "'sum(v)'", "'k'", 2))
	o.gives(0, "k,v\n1.50,1\n1.50,2\n", "1.5,3")
	o.write("k,v\n1.50,1\n1.50,2\n1.50,98765\nx,1\ny,1\nz,1\nw,1\n")
	if rows, _, err := o.release(0); err == nil || !strings.Contains(fmt.Sprint(o.Problems()), "its column k was a number") {
		t.Errorf("got %q, %v, and the owner is told %q", rows, err, o.Problems())
	}
}

func TestTheLimitOfCellsIsReachedAndNamed(t *testing.T) {
	testenv.Long(t)
	o := newOwner(t)
	o.reset(rule(0, "'count(*)'", "'k'", 2))
	o.write("k\n" + strings.Repeat(numbered("%d", 1, maxCells), 2))
	if rows, _, err := o.release(0); err != nil || len(rows) != maxCells {
		t.Errorf("got %d cells, %v", len(rows), err)
	}
	o.write("k\n" + numbered("%d", 0, maxCells))
	if _, _, err := o.release(0); err == nil || !strings.Contains(fmt.Sprint(o.Problems()), "more than 250000 cells") {
		t.Errorf("got %v, and the owner is told %q", err, o.Problems())
	}
}

// BenchmarkRelease times the first release of a table, a look at it after one more row, and a renewal.
func BenchmarkRelease(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			o := newOwner(b)
			var text strings.Builder
			text.WriteString("id,ward,month,cost\n")
			add := func(first, last int) {
				for i := first; i < last; i++ {
					fmt.Fprintf(&text, "%d,w%d,%d,%d.%02d\n", i, i%40, i%13, i*7919%1000, i%97)
				}
				o.write(text.String())
				o.tables.Recheck(b.Context())
			}
			timed := func(name string) {
				start := time.Now()
				_, _, err := o.release(0)
				must(b, err)
				b.ReportMetric(time.Since(start).Seconds()*1e3, name+"-ms")
			}
			o.reset(rule(0, "'count(*)', 'avg(cost)'", "'ward', 'month'", 10))
			add(0, rows)
			timed("first")
			timed("unchanged")
			add(rows, rows+1)
			timed("one-more")
			add(rows+1, rows+rows/10)
			timed("renewed")
			info, err := os.Stat(o.cfg.Folder.Releases().Path("t", o.cfg.Shards.Shards()[0].Releases[0].SeriesID()))
			must(b, err)
			b.ReportMetric(float64(info.Size())/float64(rows+rows/10), "B/row")
		})
	}
}
