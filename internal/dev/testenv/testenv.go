// Package testenv gives tests small disks, and skips those that this machine or a short run cannot take.
package testenv

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
)

// Need skips the test if what it needs gave an error. With CI=true it fails it.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have %s: %v", what, err)
	} else if err != nil {
		t.Skipf("needs %s: %v", what, err)
	}
}

// Long skips a test that takes seconds, if the run is -short.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}

// NeedNamespaces is [Need] for what the namespaces back end needs.
func NeedNamespaces(t testing.TB) {
	t.Helper()
	_, err := exec.LookPath("nsenter")
	Need(t, "nsenter", err)
	namespace, err := netns.New()
	Need(t, "root", err)
	err = namespace.Do(func() error {
		device, err := netns.OpenDevice(shaper.Addr(0))
		if err != nil {
			return err
		}
		return unix.Close(device)
	})
	Need(t, "a TUN device", errors.Join(err, namespace.Close()))
}

// NeedCompose is [Need] for Docker Compose, and returns the start of its command line.
func NeedCompose(t testing.TB) []string {
	t.Helper()
	compose, err := docker.FindCompose()
	Need(t, "Docker Compose", err)
	_, err = os.Stat(netns.TUNPath)
	Need(t, "a TUN device", err)
	return compose
}
