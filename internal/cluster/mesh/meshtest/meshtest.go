// Package meshtest starts real meshes on loopback for tests.
package meshtest

import (
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// New returns a mesh for each member of a new cluster, in order, each admitted by
// and connected to all the others. They are closed when the test ends.
func New(t testing.TB, members ...privacy.Member) []*mesh.Mesh {
	t.Helper()
	return NewCluster().Meshes(t, members...)
}

// Meshes is [New] in a cluster whose members can then be changed.
func (c *Cluster) Meshes(t testing.TB, members ...privacy.Member) []*mesh.Mesh {
	t.Helper()
	var meshes []*mesh.Mesh
	for _, member := range members {
		m := Start(t, mesh.Config{Identity: c.Identity(t, member)})
		for _, other := range meshes {
			Connect(t, m, other)
		}
		meshes = append(meshes, m)
	}
	return meshes
}

// Cluster issues identities under a cluster key of its own.
type Cluster struct {
	key   pki.PrivateKey
	epoch atomic.Uint64
}

// NewCluster returns a cluster with no members.
func NewCluster() *Cluster {
	c := new(Cluster)
	rand.Read(c.key[:])
	return c
}

// Identity returns a new key and a node's certificate for it, which replaces any
// earlier one of that name.
func (c *Cluster) Identity(t testing.TB, member privacy.Member) pki.Identity {
	t.Helper()
	return c.identity(t, pki.Grant{Member: member})
}

// User is [Cluster.Identity] for a user.
func (c *Cluster) User(t testing.TB, member privacy.Member) pki.Identity {
	t.Helper()
	return c.identity(t, pki.Grant{Member: member, User: true})
}

func (c *Cluster) identity(t testing.TB, grant pki.Grant) pki.Identity {
	t.Helper()
	var key pki.PrivateKey
	rand.Read(key[:])
	grant.Key, grant.Epoch, grant.Serial = key.Public(), c.epoch.Add(1), 1
	cert, err := grant.Certificate(c.key)
	if err != nil {
		t.Fatal(err)
	}
	return pki.Identity{Key: key, Certificate: cert}
}

// Set gives a member that the first mesh knows another level and tags, and tells the meshes.
func (c *Cluster) Set(t testing.TB, to privacy.Member, told ...*mesh.Mesh) {
	t.Helper()
	cert, err := told[0].Roster().Amend(c.key, to.Name, pki.Change{Level: &to.Level, Tags: &to.Tags})
	tell(t, cert.Record(), err, told)
}

// Revoke expels a member that the first mesh knows, and tells the meshes.
func (c *Cluster) Revoke(t testing.TB, name string, told ...*mesh.Mesh) {
	t.Helper()
	revocation, err := told[0].Roster().Revoke(c.key, name)
	tell(t, revocation, err, told)
}

func tell(t testing.TB, record pki.Record, err error, told []*mesh.Mesh) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range told {
		if err := m.Trust.Enter(record.Bytes()); err != nil {
			t.Fatal(err)
		}
	}
}

// Start returns a mesh that is closed when the test ends. By default it listens
// on a free port of loopback.
func Start(t testing.TB, cfg mesh.Config) *mesh.Mesh {
	t.Helper()
	if cfg.Listen == "" {
		cfg.Listen = "127.0.0.1:0"
	}
	m, err := mesh.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// Connect has from dial to, and returns when each has admitted the other.
func Connect(t testing.TB, from, to *mesh.Mesh) {
	t.Helper()
	if _, err := from.Trust.Learn(to.Certificate().Bytes(), to.Addrs()...); err != nil {
		t.Fatal(err)
	}
	if err := from.Router.Connect(t.Context(), to.Self().Name); err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until the condition holds, and fails the test after a time
// that only a fault can explain.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	deadline := time.Now().Add(time.Minute)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		<-tick.C
	}
}
