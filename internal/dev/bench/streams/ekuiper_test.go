//go:build cgo

package streams

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// ekuiperConfig binds each listener to loopback, and leaves the rules' options at their defaults: no log and no checkpoint.
const ekuiperConfig = `basic:
  ip: 127.0.0.1
  port: %d
  restIp: 127.0.0.1
  restPort: %d
  pprof: false
  prometheus: false
  fileLog: true
  logLevel: info
source:
  httpServerIp: 127.0.0.1
  httpServerPort: %d
store:
  type: sqlite
  extStateType: sqlite
`

// ekuiper is a running kuiperd of version 2, with a folder of its own.
type ekuiper struct {
	*child
	url string
}

func freePort(t testing.TB) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

// startEKuiper returns once the rules run, over one stream that they share.
func startEKuiper(t testing.TB, s *site, rules []rule) process {
	dir, port := t.TempDir(), freePort(t)
	for _, folder := range []string{"etc/services", "data", "log", "plugins/sources", "plugins/sinks", "plugins/functions", "plugins/portable"} {
		must(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
	}
	for name, text := range map[string]string{
		"kuiper.yaml":      fmt.Sprintf(ekuiperConfig, freePort(t), port, freePort(t)),
		"mqtt_source.yaml": fmt.Sprintf("default:\n  qos: 1\n  server: %q\n", s.broker.URL),
	} {
		must(t, os.WriteFile(filepath.Join(dir, "etc", name), []byte(text), 0o600))
	}
	cmd := exec.Command(*ekuiperPath, "-loadFileType", "relative")
	cmd.Env = append(os.Environ(), "KuiperBaseKey="+dir)
	k := ekuiper{spawn(t, cmd), fmt.Sprint("http://127.0.0.1:", port)}
	eventually(t, func() error {
		k.mustRun()
		return k.call(http.MethodGet, "/streams", nil, nil)
	})
	type object = map[string]any
	must(t, k.call(http.MethodPost, "/streams", object{
		"sql": fmt.Sprintf(`CREATE STREAM air () WITH (DATASOURCE=%q, FORMAT="json", SHARED="true")`, airTopic),
	}, nil))
	for i, r := range rules {
		sink := object{"server": s.broker.URL, "topic": ruleTopic(i), "qos": 1, "sendSingle": true, "omitIfEmpty": true}
		must(t, k.call(http.MethodPost, "/rules", object{"id": ruleName(i), "sql": r.ekuiperSQL(), "actions": []object{{"mqtt": sink}}}, nil))
	}
	eventually(t, k.allRunning)
	return k.process
}

func (k ekuiper) allRunning() error {
	var rules []struct{ ID, Status string }
	err := k.call(http.MethodGet, "/rules", nil, &rules)
	for _, r := range rules {
		if r.Status != "running" {
			return fmt.Errorf("eKuiper's %s is %s", r.ID, r.Status)
		}
	}
	return err
}

// call makes a request of its REST API. reply may be nil.
func (k ekuiper) call(method, path string, body, reply any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(k.t.Context(), method, k.url+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("eKuiper refuses %s: %s", text, answer)
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(answer, reply)
}
