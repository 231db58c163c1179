// Package mqtttest runs a real Mosquitto on loopback, for tests.
package mqtttest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/source/mqtt"
)

// timeout is a wait that only a fault can explain.
const timeout = time.Minute

// Options adjusts a broker. By default it is plain TCP, open to all, and queues without limit.
type Options struct {
	TLS bool
	// Password, if set, is that of the only user.
	Password string
	// Config is more lines for mosquitto.conf.
	Config string
}

// Server is a broker that lasts as long as its test. Its sessions survive Stop.
type Server struct {
	// Broker has all that a client needs.
	mqtt.Broker

	t                     testing.TB
	program, dir, address string
	cmd                   *exec.Cmd
	exited                chan struct{}
}

// Start returns a running broker. Where there is no Mosquitto it skips the test, or fails it if CI is true.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir(), address: freeAddress(t)}
	var err error
	s.program, err = exec.LookPath("mosquitto")
	if err != nil {
		s.program, err = exec.LookPath("/usr/sbin/mosquitto")
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("Debian's package mosquitto is not installed")
	}
	if err != nil {
		t.Skip("needs Debian's package mosquitto")
	}
	self, err := user.Current()
	must(t, err)
	host, port, _ := net.SplitHostPort(s.address)
	config := fmt.Sprintf("user %s\npersistence true\npersistence_location %s/\nlog_dest file %s\nmax_queued_messages 0\nlistener %s %s\nallow_anonymous %t\n",
		self.Username, s.dir, s.path("log"), port, host, opts.Password == "")
	s.URL = "tcp://" + s.address
	if opts.TLS {
		certificate, key := SelfSigned(t, host)
		s.URL, s.CA = "tls://"+s.address, s.write("ca.pem", certificate)
		config += fmt.Sprintf("cafile %s\ncertfile %[1]s\nkeyfile %s\n", s.CA, s.write("key.pem", key))
	}
	if opts.Password != "" {
		s.Username, s.PasswordFile = "edged", s.write("password", opts.Password+"\n")
		out, err := exec.Command("mosquitto_passwd", "-c", "-b", s.path("users"), s.Username, opts.Password).CombinedOutput()
		if err != nil {
			t.Fatalf("mosquitto_passwd: %v\n%s", err, out)
		}
		config += "password_file " + s.path("users") + "\n"
	}
	s.write("mosquitto.conf", config+opts.Config+"\n")
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

var addresses atomic.Uint32

// freeAddress takes a loopback address that is likely no one else's, so that the port stays free while the broker is stopped.
func freeAddress(t testing.TB) string {
	pid := os.Getpid()
	l, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+pid/256%250, pid%256, 1+addresses.Add(1)%250))
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) write(name, text string) string {
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

// Restart stops the broker if it runs, and starts it at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	cmd, exited := exec.Command(s.program, "-c", s.path("mosquitto.conf")), make(chan struct{})
	// A test that times out runs no clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(s.t, cmd.Start())
	s.cmd, s.exited = cmd, exited
	go func() { _ = cmd.Wait(); close(exited) }() // its log says how it ended
	for tick, deadline := time.Tick(10*time.Millisecond), time.After(timeout); ; {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			conn.Close()
			return
		}
		select {
		case <-tick:
			continue
		case <-exited:
		case <-deadline:
		}
		log, _ := os.ReadFile(s.path("log"))
		s.t.Fatalf("mosquitto did not start:\n%s", log)
	}
}

// Stop ends the broker cleanly, so that it saves its sessions.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

// Kill ends it with nothing saved.
func (s *Server) Kill() { s.end(syscall.SIGKILL) }

func (s *Server) end(signal os.Signal) {
	// Mosquitto listens before its main loop begins, and forgets a SIGTERM that comes in between.
	for tick := time.Tick(time.Second); s.cmd != nil; {
		_ = s.cmd.Process.Signal(signal) // it may have exited
		select {
		case <-s.exited:
			s.cmd = nil
		case <-tick:
		}
	}
}

// Settings returns the keys with which a stream's section reaches the broker.
func (s *Server) Settings() (keys string) {
	for _, key := range [][2]string{{"mqtt", s.URL}, {"username", s.Username}, {"password_file", s.PasswordFile}, {"ca", s.CA}} {
		if key[1] != "" {
			keys += fmt.Sprintf("%s = %q\n", key[0], key[1])
		}
	}
	return keys
}

// Publish sends messages at QoS 1, and returns once the broker has them.
func (s *Server) Publish(topic string, messages ...string) {
	s.t.Helper()
	p, err := mqtt.Dial(s.t.Context(), s.Broker, "")
	must(s.t, err)
	defer p.Close()
	payloads := make([][]byte, len(messages))
	for i, m := range messages {
		payloads[i] = []byte(m)
	}
	must(s.t, p.Publish(s.t.Context(), topic, payloads))
}

// Inbox collects a subscription's payloads.
type Inbox struct {
	subscribed func()
	mu         sync.Mutex
	payloads   []string
}

// Subscribe returns an inbox that is subscribed for the rest of the test, through restarts.
func (s *Server) Subscribe(filter string) *Inbox {
	s.t.Helper()
	ready := make(chan struct{})
	in := &Inbox{subscribed: sync.OnceFunc(func() { close(ready) })}
	sub := mqtt.Subscription{Broker: s.Broker, ClientID: fmt.Sprint("inbox", addresses.Add(1)), Filter: filter}
	s.t.Cleanup(life.Start(s.t.Context(), func(ctx context.Context) {
		for ctx.Err() == nil {
			_ = sub.Receive(ctx, inboxSink{in}) // the test may have stopped the broker
			time.Sleep(25 * time.Millisecond)
		}
	}))
	select {
	case <-ready:
	case <-time.After(timeout):
		s.t.Fatal("cannot subscribe")
	}
	return in
}

// Payloads returns those that have come so far, in order.
func (in *Inbox) Payloads() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.payloads[:len(in.payloads):len(in.payloads)]
}

type inboxSink struct{ *Inbox }

func (in inboxSink) Subscribed() { in.subscribed() }
func (inboxSink) Hurry()         {}
func (inboxSink) Clash()         {}

func (in inboxSink) Take(_ context.Context, m mqtt.Message) (mqtt.Receipt, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.payloads = append(in.payloads, string(m.Payload))
	return nil, nil
}
