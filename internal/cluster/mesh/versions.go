package mesh

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
)

// A protocol's name ends in its version. When one is refused, the caller asks which
// version the peer has instead, and both ends then know which of them to upgrade.
const (
	versionsProtocol = "/edged/versions/1"
	maxVersionsFrame = 256
)

type versionQuery struct{ Protocol string }

type versionAnswer struct {
	Version int // the highest that is served, or 0
}

// Mismatch words the problem with a node that has another version of something.
func Mismatch(node, what string, theirs, ours int) string {
	older := node
	if theirs > ours {
		older = "this machine"
	}
	return fmt.Sprintf("it has version %d of %s, and this build has version %d; upgrade edged on %s", theirs, what, ours, older)
}

func splitVersion(proto string) (family string, version int) {
	i := strings.LastIndex(proto, "/")
	version, _ = strconv.Atoi(proto[i+1:])
	return proto[:max(i, 0)], version
}

func (p *protocols) answerVersions(s *Stream) {
	_ = s.SetDeadline(time.Now().Add(dialTimeout))
	var query versionQuery
	if wire.ReadMax(s, &query, maxVersionsFrame) != nil {
		return
	}
	family, theirs := splitVersion(query.Protocol)
	var answer versionAnswer
	for _, proto := range p.mux.Protocols() {
		if served, version := splitVersion(string(proto)); served == family {
			answer.Version = max(answer.Version, version)
		}
	}
	p.noteMismatch(s.peer.Name(), family, theirs, answer.Version)
	_ = wire.Write(s, answer)
}

// noteMismatch returns the problem, if there is one, and keeps it until the member restarts.
func (p *protocols) noteMismatch(name, family string, theirs, ours int) string {
	if theirs <= 0 || ours <= 0 || theirs == ours {
		return ""
	}
	problem := Mismatch(name, family, theirs, ours)
	p.conns.editProblems(name, func(known *problems) { known.mismatch = cmp.Or(known.mismatch, problem) })
	return problem
}

// askVersion returns the version that the peer serves of a stream's protocol, or 0.
func (p *protocols) askVersion(refused *Stream) int {
	ctx, cancel := context.WithTimeout(p.ctx, openTimeout)
	defer cancel()
	s, err := p.open(ctx, refused.route, refused.peer, versionsProtocol)
	if err != nil {
		return 0
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	var answer versionAnswer
	if wire.Write(s, versionQuery{string(refused.proto)}) != nil || wire.ReadMax(s, &answer, maxVersionsFrame) != nil {
		return 0
	}
	return answer.Version
}

// refusal is the error of a stream whose protocol the peer has refused.
func (s *Stream) refusal() error {
	name := cmp.Or(s.peer.Name(), "the other node")
	if p := s.protocols; p != nil && s.proto != versionsProtocol {
		family, ours := splitVersion(string(s.proto))
		problem := p.noteMismatch(name, family, p.askVersion(s), ours)
		if problem != "" {
			return fault.New(fault.Unreachable, "%s cannot be used, as %s", name, problem).Fix("Then restart edged there.")
		}
	}
	return fault.New(fault.Unreachable, "%s does not serve %s", name, s.proto).
		Fix("Check with `edged status` there that it has finished starting, and that it runs the same edged.")
}
