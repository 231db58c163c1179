//go:build cgo

package coordinator_test

import (
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestAFullDiskFailsOnlyWhatNeedsIt(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	disk := testenv.SmallDisk(t, 512<<20)
	meshes := meshtest.New(t, plain("a", "b", "c")...)
	c := &cluster{t: t, nodes: []*node{startNode(t, meshes[0], t.TempDir()), startNode(t, meshes[1], disk.Dir), startNode(t, meshes[2], t.TempDir())}}
	a, b := c.node("a"), c.node("b")
	b.csv("single", "k\n1\n")
	b.csv("copied", "k\n1\n", "replica = 'r'")
	c.node("c").csv("copied", "k\n1\n", "replica = 'r'")
	c.settle()
	const (
		largePiece = "SELECT md5(i::VARCHAR), k FROM range(700000) r(i), "
		largeSet   = "SELECT count(*), max(length(s)) FROM (SELECT DISTINCT repeat('x', 200) || (i + k) AS s FROM range(1400000) r(i), single)"
	)

	free := disk.Fill()
	a.gives("FROM single", "1")
	b.fails(largePiece+"single", fault.Failed, "on node b", "the disk is full", "Free some space")
	b.fails(largeSet, fault.Failed, "on node b", "the disk is full", "Free some space")
	_, _, err := a.put(favouring("b", largePiece+"single"))
	wantFault(t, err, fault.Unreachable, "shard b of table single", "the disk is full", "Free some space on it, or pass")
	st := favouring("b", largePiece+"copied")
	if got, p, err := a.put(st); err != nil || len(got.Rows) != 700000 || st.Lost["b"] == nil {
		t.Errorf("with a replica: %d rows, %v, without %v\n%v", len(got.Rows), err, st.Lost, p)
	}

	free()
	b.gives(largeSet, "1400000,207")
}
