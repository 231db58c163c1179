package shaper

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/life"
)

const (
	// readBurst keeps one busy host from holding up the others' packets.
	readBurst = 64
	// niceness lets packets keep their times while the hosts' programs fill every core.
	niceness   = -15
	ipv4Header = 20
)

// Router carries IPv4 packets between TUN devices, over [Links].
//
// One thread does all of it, and sleeps in ppoll. Go's timers would be up to a
// millisecond late each way, and a goroutine for each device would add a
// wake-up to every packet.
type Router struct {
	links *Links
	wake  int // an eventfd
	stop  func()

	mu      sync.Mutex
	plugged map[int]int // devices that the thread has yet to take, by host
	closed  bool
}

// NewRouter starts a router with no devices.
func NewRouter(links *Links) (*Router, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("start the shaper: %w", err)
	}
	r := &Router{links: links, wake: wake, plugged: map[int]int{}}
	// The thread sleeps in ppoll, so Close wakes it through the eventfd and not the context.
	r.stop = life.Start(context.Background(), func(context.Context) { r.run() })
	return r, nil
}

// Plug gives a host its device, in place of any that it had; -1 is none. The
// router takes over the descriptor, which must not block.
func (r *Router) Plug(host, device int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		unix.Close(device)
		return
	}
	if old, ok := r.plugged[host]; ok {
		unix.Close(old)
	}
	r.plugged[host] = device
	r.signal()
}

// Close stops the router and closes its devices. It must be called only once.
func (r *Router) Close() {
	r.mu.Lock()
	r.closed = true
	r.signal()
	r.mu.Unlock()
	r.stop()
	unix.Close(r.wake)
}

func (r *Router) signal() {
	_, _ = unix.Write(r.wake, binary.NativeEndian.AppendUint64(nil, 1)) // only a full counter fails
}

func (r *Router) run() {
	defer prioritiseThread()()

	polled := make([]unix.PollFd, r.links.hosts+1)
	for i := range polled {
		polled[i] = unix.PollFd{Fd: -1, Events: unix.POLLIN}
	}
	devices, wake := polled[:r.links.hosts], &polled[r.links.hosts]
	wake.Fd = int32(r.wake)
	defer func() {
		for i := range devices {
			replace(&devices[i], -1)
		}
	}()

	var arrived []*packet
	for {
		var next time.Time
		arrived, next = r.links.arrive(time.Now(), arrived[:0])
		for _, p := range arrived {
			_, _ = unix.Write(int(devices[p.link.to].Fd), p.data) // a host that is gone loses it
			packets.Put(p)
		}
		var timeout *unix.Timespec
		if !next.IsZero() {
			timeout = new(unix.NsecToTimespec(max(time.Until(next), 0).Nanoseconds()))
		}
		if ready, _ := unix.Ppoll(polled, timeout, nil); ready <= 0 {
			continue
		}
		for host := range devices {
			if devices[host].Revents != 0 {
				r.read(host, &devices[host])
			}
		}
		if wake.Revents != 0 && !r.takeChanges(devices) {
			return
		}
	}
}

// prioritiseThread keeps the goroutine on a thread that wakes on time, as far as this
// process's privileges allow, and returns the function that undoes it.
func prioritiseThread() (restore func()) {
	runtime.LockOSThread()
	thread := unix.Gettid()
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, thread)
	_ = unix.Setpriority(unix.PRIO_PROCESS, thread, niceness)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	return func() {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0)
		_ = unix.Setpriority(unix.PRIO_PROCESS, thread, 20-priority) // the kernel reports 20 less the niceness
		runtime.UnlockOSThread()
	}
}

// takeChanges reports whether to go on.
func (r *Router) takeChanges(devices []unix.PollFd) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = unix.Read(r.wake, make([]byte, 8))
	for host, device := range r.plugged {
		replace(&devices[host], device)
	}
	clear(r.plugged)
	return !r.closed
}

func replace(slot *unix.PollFd, device int) {
	if slot.Fd >= 0 {
		unix.Close(int(slot.Fd))
	}
	slot.Fd = int32(device)
}

// read puts a host's packets on their links. The device offers no offloads, so
// the kernel has already cut TCP and UDP super-packets to the MTU.
func (r *Router) read(from int, device *unix.PollFd) {
	for range readBurst {
		p := packets.Get().(*packet)
		n, err := unix.Read(int(device.Fd), p.buffer[:])
		if err != nil || n == 0 {
			packets.Put(p)
			if err != unix.EAGAIN && err != unix.EINTR {
				replace(device, -1) // or polling it would spin
			}
			return
		}
		p.data = p.buffer[:min(n, MTU)]
		p.size = len(p.data)
		if to, ok := r.destination(p.data); ok {
			r.links.send(time.Now(), from, to, p)
		} else {
			packets.Put(p)
		}
	}
}

func (r *Router) destination(packet []byte) (int, bool) {
	if len(packet) < ipv4Header || packet[0]>>4 != 4 {
		return 0, false
	}
	return r.links.hostAt(netip.AddrFrom4([4]byte(packet[16:20])))
}
