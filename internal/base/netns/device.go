package netns

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/shaper"
)

const (
	deviceName = "testbed0"
	// deviceQueue holds a whole congestion window, so that only the shaper drops packets.
	deviceQueue = 4096
)

// OpenDevice makes a TUN device with an address in the shaper's subnet, in the
// calling thread's namespace. It lasts while any copy of the descriptor is open.
func OpenDevice(ip netip.Addr) (int, error) {
	device, err := unix.Open(TUNPath, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return -1, fmt.Errorf("%w: %w", ErrNoTUN, err)
	}
	if err := configure(device, ip); err != nil {
		unix.Close(device)
		if errors.Is(err, unix.EPERM) {
			return -1, ErrNoPrivilege
		}
		return -1, fmt.Errorf("set up a TUN device: %w", err)
	}
	return device, nil
}

// Readdress replaces the address of the device in the calling thread's namespace.
func Readdress(ip netip.Addr) error { return configure(-1, ip) }

// configure sets the namespace's device up, and first attaches the descriptor unless it is -1.
func configure(device int, ip netip.Addr) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	ioctl := func(fd int, name string, request uint, fill func(*unix.Ifreq)) {
		var r *unix.Ifreq
		if err == nil {
			r, err = unix.NewIfreq(name)
		}
		if err == nil {
			fill(r)
			err = unix.IoctlIfreq(fd, request, r)
		}
	}
	flags := func(f uint16) func(*unix.Ifreq) { return func(r *unix.Ifreq) { r.SetUint16(f) } }
	number := func(n uint32) func(*unix.Ifreq) { return func(r *unix.Ifreq) { r.SetUint32(n) } }
	address := func(b []byte) func(*unix.Ifreq) { return func(r *unix.Ifreq) { _ = r.SetInet4Addr(b) } }

	if device >= 0 {
		ioctl(device, deviceName, unix.TUNSETIFF, flags(unix.IFF_TUN|unix.IFF_NO_PI))
	}
	ioctl(socket, deviceName, unix.SIOCSIFMTU, number(shaper.MTU))
	ioctl(socket, deviceName, unix.SIOCSIFTXQLEN, number(deviceQueue))
	ioctl(socket, deviceName, unix.SIOCSIFADDR, address(ip.AsSlice()))
	ioctl(socket, deviceName, unix.SIOCSIFNETMASK, address(net.CIDRMask(shaper.Subnet.Bits(), 32)))
	ioctl(socket, deviceName, unix.SIOCSIFFLAGS, flags(unix.IFF_UP))
	ioctl(socket, "lo", unix.SIOCSIFFLAGS, flags(unix.IFF_UP))
	return err
}
