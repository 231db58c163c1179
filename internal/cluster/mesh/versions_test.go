package mesh_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
)

func TestAProtocolInAnotherVersionNamesTheSideToUpgrade(t *testing.T) {
	for proto, remedies := range map[string][2]string{
		"/test/thing/1":  {"upgrade edged on this machine", "upgrade edged on alice"},
		"/test/thing/10": {"upgrade edged on bob", "upgrade edged on this machine"},
	} {
		meshes := meshtest.New(t, alice, bob)
		meshes[1].Handle("/test/thing/2", func(*mesh.Stream) {})
		_, err := io.ReadAll(open(t, meshes[0], "bob", proto))
		wantFault(t, err, fault.Unreachable, "it has version 2 of /test/thing")
		wantFault(t, err, fault.Unreachable, remedies[0])
		for i, m := range meshes {
			if p := m.Peers()[0]; p.Connection == 0 || !strings.HasSuffix(p.Warning, remedies[i]) {
				t.Errorf("%s: %s sees %+v", proto, m.Self().Name, p)
			}
		}
	}
}

func TestAHelloOfANewerShapeStillTellsItsVersion(t *testing.T) {
	var frame bytes.Buffer
	err := wire.Write(&frame, struct {
		Run     string
		Version int
	}{"of another shape", mesh.Version + 1})
	if version, readErr := mesh.VersionOfHello(&frame); err != nil || readErr != nil || version != mesh.Version+1 {
		t.Errorf("got version %d, %v, %v", version, err, readErr)
	}
}
