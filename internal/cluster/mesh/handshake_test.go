package mesh_test

import (
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

func TestOnlyACertificateOfTheClusterForTheConnectionsKeyAdmits(t *testing.T) {
	cluster := meshtest.NewCluster()
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	borrowed := pki.Identity{
		Key:         cluster.Identity(t, privacy.Member{Name: "mallory"}).Key,
		Certificate: cluster.Identity(t, bob).Certificate,
	}
	for name, id := range map[string]pki.Identity{
		"another cluster's": meshtest.NewCluster().Identity(t, bob),
		"another member's":  borrowed,
	} {
		t.Run(name, func(t *testing.T) {
			other := meshtest.Start(t, mesh.Config{Identity: id})
			wantFault(t, other.Dialer.DialAddr(t.Context(), a.Addrs()[0]), fault.Unreachable, "did not accept")
			if err := a.Dialer.DialAddr(t.Context(), other.Addrs()[0]); err == nil {
				t.Error("admitted when dialled")
			}
			if peers := a.Peers(); len(peers) != 0 {
				t.Errorf("the roster has %v", peers)
			}
		})
	}
}

func TestBothEndsReportAnotherVersion(t *testing.T) {
	cluster := meshtest.NewCluster()
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	b := meshtest.Start(t, mesh.WithVersion(mesh.Config{Identity: cluster.Identity(t, bob)}, 99))
	wantFault(t, a.Dialer.DialAddr(t.Context(), b.Addrs()[0]), fault.Unreachable, "version 99 of the cluster's protocol")
	for m, remedy := range map[*mesh.Mesh]string{a: "upgrade edged on this machine", b: "upgrade edged on alice"} {
		if p := m.Peers()[0]; p.Connection != 0 || !strings.Contains(p.Problem, "99") || !strings.HasSuffix(p.Problem, remedy) {
			t.Errorf("%s sees %+v", m.Self().Name, p)
		}
	}
}

func TestIdleStrangersDoNotKeepMembersOut(t *testing.T) {
	cluster := meshtest.NewCluster()
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	b := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, bob)})
	arrived := make(chan struct{})
	a.HandleJoin(func(g mesh.Joiner) {
		arrived <- struct{}{}
		_, _ = io.Copy(io.Discard, g)
	})
	token := pki.Token{Inviter: a.Certificate().Key(), Addrs: a.Addrs()}
	ended := make(chan error, mesh.MaxStrangers)
	var visits sync.WaitGroup
	t.Cleanup(visits.Wait)
	for range mesh.MaxStrangers {
		var key pki.PrivateKey
		rand.Read(key[:])
		visits.Go(func() {
			ended <- mesh.DialJoin(t.Context(), key, token, func(s *mesh.Stream) error {
				_, err := s.Read(make([]byte, 1))
				return err
			})
		})
		<-arrived
	}
	serveEcho(a)
	meshtest.Connect(t, b, a)
	mustEcho(t, open(t, b, "alice", echoProtocol), "bob")
	if err := <-ended; err == nil || errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger left with %v", err)
	}
}

func TestCrossingDialsBothWork(t *testing.T) {
	cluster := meshtest.NewCluster()
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	b := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, bob)})
	serveEcho(a)
	serveEcho(b)
	errs := make(chan error)
	go func() { errs <- a.Dialer.DialPeer(t.Context(), b.Host.ID(), b.Addrs()) }()
	go func() { errs <- b.Dialer.DialPeer(t.Context(), a.Host.ID(), a.Addrs()) }()
	if err := errors.Join(<-errs, <-errs); err != nil {
		t.Fatal(err)
	}
	mustEcho(t, open(t, a, "bob", echoProtocol), "alice")
	mustEcho(t, open(t, b, "alice", echoProtocol), "bob")
}

func TestADialUnderWayTriesANewAddress(t *testing.T) {
	cluster, dead := meshtest.NewCluster(), new(cable)
	dead.cut.Store(true)
	id := cluster.Identity(t, bob)
	old := meshtest.Start(t, mesh.Config{Identity: id, ListenPacket: dead.listen, NoTCP: true})
	moved := meshtest.Start(t, mesh.Config{Identity: id})
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	if _, err := a.Trust.Learn(id.Certificate.Bytes(), old.Addrs()...); err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- a.Router.Connect(t.Context(), "bob") }()
	meshtest.Eventually(t, "the dial has begun", func() bool { return len(a.Host.Peerstore().Addrs(old.Host.ID())) > 0 })
	if _, err := a.Trust.Learn(id.Certificate.Bytes(), moved.Addrs()...); err != nil {
		t.Fatal(err)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}
