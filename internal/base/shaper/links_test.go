package shaper

import (
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

var epoch = time.Unix(1e9, 0)

// burst sends packets of 1,250 bytes, each of which takes 1 ms at 10 Mbit/s.
func burst(l *Links, at time.Duration, from, to, count int) {
	for range count {
		sendOne(l, at, from, to, 1250)
	}
}

// sendOne numbers the packet, in its port.
func sendOne(l *Links, at time.Duration, from, to, size int) {
	l.send(epoch.Add(at), from, to, &packet{size: size, toPort: uint16(l.inFlight)})
}

// drain returns when each packet arrives, and checks that none is out of order.
func drain(t *testing.T, l *Links) (times []time.Duration) {
	t.Helper()
	last := map[*direction]uint16{}
	for now := epoch; !now.IsZero(); {
		arrived, next := l.arrive(now, nil)
		for _, p := range arrived {
			if p.toPort < last[p.link] {
				t.Fatalf("packet %d came after packet %d", p.toPort, last[p.link])
			}
			last[p.link], times = p.toPort, append(times, now.Sub(epoch))
		}
		now = next
	}
	return times
}

func TestEachDirectionHasItsOwnRateAndHalfTheDelay(t *testing.T) {
	l := NewLinks(3)
	l.Set(0, 1, Shape{Delay: 20 * ms, Rate: 10e6})
	burst(l, 0, 0, 1, 3)
	burst(l, 0, 1, 0, 1)
	burst(l, 0, 0, 2, 1)
	burst(l, 50*ms, 0, 1, 1) // an idle link saves up nothing
	if got, want := drain(t, l), []time.Duration{0, 11 * ms, 11 * ms, 12 * ms, 13 * ms, 61 * ms}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if s := l.State(0, 1); s.Bytes != 5000 || s.Packets != 4 || s.Dropped != 0 {
		t.Errorf("counted %+v", s)
	}
}

func TestTheQueueHoldsATenthOfASecond(t *testing.T) {
	l := NewLinks(2)
	l.Set(0, 1, Shape{Rate: 10e6})
	burst(l, 0, 0, 1, 500)
	// One is being sent, and a hundred wait.
	if got := len(drain(t, l)); got != 101 || l.State(0, 1).Dropped != 399 {
		t.Errorf("%d arrived, with %+v", got, l.State(0, 1))
	}
}

func TestOnlyFullPacketsWaitLongAndNeverTheLast(t *testing.T) {
	const us = time.Microsecond
	l := NewLinks(2)
	l.Set(0, 1, Shape{Delay: 20 * ms})
	for _, p := range []struct {
		at   time.Duration
		size int
	}{{0, MTU}, {400 * us, MTU}, {800 * us, MTU}, {1200 * us, MTU}, {1600 * us, 50}, {2000 * us, 50}, {2050 * us, 50}} {
		sendOne(l, p.at, 0, 1, p.size)
	}
	want := []time.Duration{10800 * us, 10800 * us, 10800 * us, 11600 * us, 11600 * us, 12050 * us, 12050 * us}
	if got := drain(t, l); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLossIsRepeatable(t *testing.T) {
	lost := func(otherTraffic int) int64 {
		l := NewLinks(2)
		l.Set(0, 1, Shape{Loss: 0.1})
		burst(l, 0, 1, 0, otherTraffic)
		burst(l, 0, 0, 1, 10_000)
		return l.State(0, 1).Dropped
	}
	if a, b := lost(0), lost(77); a != b || a < 900 || a > 1100 {
		t.Errorf("lost %d and %d of 10,000", a, b)
	}
}

func TestAShorterDelayDoesNotReorder(t *testing.T) {
	l := NewLinks(2)
	l.Set(0, 1, Shape{Delay: 100 * ms})
	burst(l, 0, 0, 1, 5)
	l.Set(0, 1, Shape{})
	burst(l, ms, 0, 1, 5)
	if got := drain(t, l); len(got) != 10 || got[0] != 50*ms {
		t.Errorf("got %v", got)
	}
}

func TestACutDropsWhatIsOnTheLink(t *testing.T) {
	l := NewLinks(2)
	l.Set(0, 1, Shape{Delay: 20 * ms})
	burst(l, 0, 0, 1, 2)
	l.SetCut(1, 0, true)
	burst(l, 0, 0, 1, 1)
	if got := drain(t, l); got != nil || l.State(0, 1).Dropped != 3 {
		t.Errorf("got %v, with %+v", got, l.State(0, 1))
	}
	l.SetCut(0, 1, false)
	burst(l, 0, 0, 1, 1)
	if got := drain(t, l); !slices.Equal(got, []time.Duration{10 * ms}) {
		t.Errorf("after healing, got %v", got)
	}
}

func TestSwitch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLinks(2)
		l.Set(0, 1, Shape{Delay: 20 * ms})
		s := NewSwitch(l)
		defer s.Close()
		a, errA := s.Listen(0, 0)
		b, errB := s.Listen(1, 7)
		if _, taken := s.Listen(1, 7); errA != nil || errB != nil || taken == nil {
			t.Fatal(errA, errB, taken)
		}
		buffer := make([]byte, MTU)
		pass := func(from, to net.PacketConn) (string, net.Addr, error) {
			_, err := from.WriteTo([]byte("hello"), to.LocalAddr())
			if err := errors.Join(err, to.SetReadDeadline(time.Now().Add(time.Second))); err != nil {
				t.Fatal(err)
			}
			n, sender, err := to.ReadFrom(buffer)
			return string(buffer[:n]), sender, err
		}

		start := time.Now()
		text, sender, err := pass(a, b)
		if err != nil || text != "hello" || sender.String() != a.LocalAddr().String() || time.Since(start) != 10*ms {
			t.Errorf("got %q from %v after %v: %v", text, sender, time.Since(start), err)
		}
		if got := l.State(0, 1).Bytes; got != 5+udpHeaders {
			t.Errorf("counted %d bytes", got)
		}
		if _, err := a.WriteTo(buffer, b.LocalAddr()); err == nil {
			t.Error("sent a packet above the MTU")
		}

		s.Unplug(0)
		for _, ends := range [][2]net.PacketConn{{a, b}, {b, a}} {
			if _, _, err := pass(ends[0], ends[1]); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("with one end unplugged, got %v", err)
			}
		}
		_ = b.SetReadDeadline(time.Time{})
		time.AfterFunc(time.Hour, func() { b.Close() })
		if _, _, err := b.ReadFrom(buffer); !errors.Is(err, net.ErrClosed) {
			t.Errorf("closing gave a reader %v", err)
		}
	})
}
