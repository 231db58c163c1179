package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/job"
)

const (
	consoleConfig = "http_listen = \"127.0.0.1:0\"\n"
	warmConfig    = `
[streams.warm]
schema = { window_end = "TIMESTAMP", site = "VARCHAR", celsius = "DOUBLE" }
`

	standingSQL = `SELECT window_end, _node AS site,
  max(celsius) AS celsius
FROM fridges
  [RANGE 5 SECONDS SLIDE 1 SECOND]
GROUP BY ALL`

	// Sleeping stands in for a slow program, so that a job lasts for minutes and leaves the machine idle.
	slowCommandConfig = "commands.simulate = { run = [\"sleep\", \"2\"], level = 0 }\n"
	slowUnits         = 900
)

// keep gives each view of the console something to show, and waits for Ctrl-C.
func (t tour) keep(ctx context.Context) error {
	if err := t.town.startStandingQuery(ctx); err != nil {
		return err
	}
	if err := t.town.startSlowJob(ctx); err != nil {
		return err
	}
	doctor, err := t.town.login(ctx, "doctor")
	if err != nil {
		return err
	}
	if err := doctor.ask(ctx, "SELECT count(*) FROM patients"); err != nil {
		return err
	}
	kiosk, err := t.town.login(ctx, "kiosk")
	if err != nil {
		return err
	}
	t.showCommands()
	t.say("Or open the doctor's console, or the kiosk's, which is refused the patients:\n\n  doctor  %s\n  kiosk   %s", doctor, kiosk)
	<-ctx.Done()
	return nil
}

func (t *town) startStandingQuery(ctx context.Context) error {
	if err := t.reconfigure("doctor", func(text string) string { return text + warmConfig }); err != nil {
		return err
	}
	_, err := t.at("doctor").CreateWatch(ctx, api.CreateWatchRequest{Name: "warmest", Into: "warm", WatchRequest: api.WatchRequest{SQL: standingSQL}})
	return err
}

func (t *town) startSlowJob(ctx context.Context) error {
	if _, err := exec.LookPath("sleep"); err != nil {
		return nil //nolint:nilerr // The other views stand.
	}
	seeds := make([]string, slowUnits)
	for i := range seeds {
		seeds[i] = strconv.Itoa(i)
	}
	text := fmt.Appendf(nil, "command = \"simulate\"\noutput = \"simulated\"\nlevel = 0\ngrid.seed = [%s]", strings.Join(seeds, ","))
	if err := t.write("simulate.toml", text); err != nil {
		return err
	}
	spec, err := job.Load(filepath.Join(t.root, "simulate.toml"))
	if err != nil {
		return err
	}
	return t.at("doctor").RunJob(ctx, job.Request{Spec: spec, Detach: true}, func(job.Status) error { return nil })
}

// login is the address of a node's console, and a token for it.
type login struct{ address, token string }

func (l login) String() string { return l.address + "/#token=" + l.token }

func (t *town) login(ctx context.Context, node string) (login, error) {
	status, err := t.at(node).Status(ctx)
	if err != nil {
		return login{}, err
	}
	token, err := t.at(node).CreateToken(ctx, api.TokenRequest{Name: "demo"})
	return login{"http://" + status.HTTPListen, token.Secret}, err
}

// ask runs a query under the token, which puts its answer in the audit log.
func (l login) ask(ctx context.Context, sql string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.address+"/v1/query", strings.NewReader(sql))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+l.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the console's node answered %s: %s", resp.Status, body)
	}
	return err
}

func (t tour) showCommands() {
	// Under go run the binary is in no PATH, but lasts as long as this process.
	edged, err := os.Executable()
	if err != nil {
		edged = "edged"
	}
	t.say(`The cluster is running until you press Ctrl-C. In another terminal, try:

  alias edged=%q
  export EDGED_DIR=%q
  edged peers
  edged tables patients
  edged query "SELECT age // 20 * 20 AS age, avg(glucose) FROM patients JOIN results USING (patient) GROUP BY ALL ORDER BY ALL"
  edged watch "SELECT * FROM fridges [NOW] WHERE celsius > 8"
  edged query --dir %q "SELECT count(*) FROM patients"`, edged, t.town.dir("doctor"), t.town.dir("kiosk"))
}
