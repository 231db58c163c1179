package shaper_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/dev/testenv"
)

const (
	ms       = time.Millisecond
	patience = time.Minute
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is two hosts and the link between them.
type pair struct {
	*shaper.Links
	hosts [2]*netns.Namespace
}

func newPair(t testing.TB, shape shaper.Shape) pair {
	testenv.NeedNamespaces(t)
	p := pair{Links: shaper.NewLinks(2)}
	p.Set(0, 1, shape)
	router, err := shaper.NewRouter(p.Links)
	must(t, err)
	t.Cleanup(router.Close)
	for i := range p.hosts {
		p.hosts[i], err = netns.New()
		must(t, err)
		t.Cleanup(func() { must(t, p.hosts[i].Close()) })
		must(t, p.hosts[i].Do(func() error {
			device, err := netns.OpenDevice(shaper.Addr(i))
			router.Plug(i, device)
			return err
		}))
	}
	return p
}

func at(host int) netip.AddrPort { return netip.AddrPortFrom(shaper.Addr(host), 9000) }

func (p pair) udp(t testing.TB) (conns [2]*net.UDPConn) {
	for i, host := range p.hosts {
		must(t, host.Do(func() (err error) {
			conns[i], err = net.DialUDP("udp4", net.UDPAddrFromAddrPort(at(i)), net.UDPAddrFromAddrPort(at(1-i)))
			return err
		}))
		t.Cleanup(func() { conns[i].Close() })
		must(t, conns[i].SetDeadline(time.Now().Add(patience)))
	}
	return conns
}

func (p pair) tcp(t testing.TB) (client, server net.Conn) {
	var l net.Listener
	must(t, p.hosts[1].Do(func() (err error) { l, err = net.Listen("tcp4", at(1).String()); return err }))
	defer l.Close()
	must(t, p.hosts[0].Do(func() (err error) { client, err = net.Dial("tcp4", at(1).String()); return err }))
	server, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { client.Close(); server.Close() })
	must(t, server.SetDeadline(time.Now().Add(patience)))
	return client, server
}

func TestTCPCrossesALossyLinkWhole(t *testing.T) {
	p := newPair(t, shaper.Shape{Delay: 2 * ms, Rate: 100e6, Loss: 0.01})
	client, server := p.tcp(t)
	sent := make([]byte, 1<<20)
	rand.Read(sent)
	go func() {
		defer client.Close()
		_, _ = client.Write(sent) // a failure shows as a short read
	}()
	got, err := io.ReadAll(server)
	must(t, err)
	if s := p.State(0, 1); !bytes.Equal(got, sent) || s.Bytes < int64(len(sent)) || s.Dropped == 0 {
		t.Errorf("%d of %d bytes arrived, with %+v", len(got), len(sent), s)
	}
}

// QUIC sends batches by GSO, and finds the MTU by packets that may not be fragmented.
func TestUDPAsQUICUsesIt(t *testing.T) {
	const segment, segments = shaper.MTU - 28, 10
	p := newPair(t, shaper.Shape{})
	conns := p.udp(t)
	raw, err := conns[0].SyscallConn()
	must(t, err)
	set := func(level, option, value int) {
		must(t, raw.Control(func(fd uintptr) { must(t, unix.SetsockoptInt(int(fd), level, option, value)) }))
	}
	set(unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE)
	if _, err := conns[0].Write(make([]byte, segment+1)); !errors.Is(err, unix.EMSGSIZE) {
		t.Errorf("a probe above the MTU gave %v", err)
	}
	set(unix.IPPROTO_UDP, unix.UDP_SEGMENT, segment)
	_, err = conns[0].Write(make([]byte, segments*segment))
	must(t, err)
	for range segments {
		if n, err := conns[1].Read(make([]byte, 1<<16)); n != segment {
			t.Fatalf("read %d bytes: %v", n, err)
		}
	}
	if s := p.State(0, 1); s.Bytes != segments*shaper.MTU || s.Packets != segments {
		t.Errorf("counted %+v", s)
	}
}

// BenchmarkDelay reports how much longer than asked a UDP echo takes.
func BenchmarkDelay(b *testing.B) {
	for _, delay := range []time.Duration{0, 4 * ms, 20 * ms, 60 * ms} {
		b.Run(delay.String(), func(b *testing.B) {
			conns := newPair(b, shaper.Shape{Delay: delay}).udp(b)
			go func() { _, _ = io.Copy(conns[1], conns[1]) }()
			var excess []time.Duration
			for buffer := make([]byte, 32); b.Loop(); {
				start := time.Now()
				_, err := conns[0].Write(buffer)
				must(b, err)
				_, err = conns[0].Read(buffer)
				must(b, err)
				excess = append(excess, time.Since(start)-delay)
			}
			slices.Sort(excess)
			b.ReportMetric(excess[len(excess)/2].Seconds()*1e3, "ms-late-p50")
			b.ReportMetric(excess[len(excess)*95/100].Seconds()*1e3, "ms-late-p95")
		})
	}
}

// BenchmarkRate reports how much of a link's rate one TCP stream gets, and the
// share of a core that the router takes for it.
func BenchmarkRate(b *testing.B) {
	for _, shape := range []shaper.Shape{{Delay: 60 * ms, Rate: 5e6}, {Delay: 20 * ms, Rate: 20e6}, {Delay: 4 * ms, Rate: 100e6}, {Delay: ms, Rate: 1e9}} {
		b.Run(fmt.Sprintf("%.0fMbit", shape.Rate/1e6), func(b *testing.B) {
			p := newPair(b, shape)
			client, server := p.tcp(b)
			go func() {
				for zeros, err := make([]byte, 1<<16), error(nil); err == nil; {
					_, err = client.Write(zeros)
				}
			}()
			second := func() {
				_, err := io.CopyN(io.Discard, server, int64(shape.Rate/8))
				must(b, err)
			}
			second() // past slow start
			carried, busy := p.State(0, 1).Bytes, routerTime(b)
			for b.Loop() {
				second()
			}
			b.ReportMetric(100*8*float64(p.State(0, 1).Bytes-carried)/b.Elapsed().Seconds()/shape.Rate, "%rate")
			b.ReportMetric(100*(routerTime(b)-busy).Seconds()/b.Elapsed().Seconds(), "%core")
		})
	}
}

// routerTime returns the CPU time of the one thread with a raised priority. It
// includes the receiver's network stack, which runs within the router's write.
func routerTime(b *testing.B) (busy time.Duration) {
	threads, err := filepath.Glob("/proc/self/task/*")
	must(b, err)
	for _, thread := range threads {
		const niceField = 18
		stat, _ := os.ReadFile(thread + "/stat")
		if fields := strings.Fields(string(stat)); len(fields) > niceField && strings.HasPrefix(fields[niceField], "-") {
			times, err := os.ReadFile(thread + "/schedstat")
			must(b, err)
			_, err = fmt.Sscan(string(times), &busy)
			must(b, err)
			return busy
		}
	}
	b.Fatal("cannot find the router's thread")
	return 0
}
