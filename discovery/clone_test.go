package discovery

import (
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
)

const cloneWords = "two boards have the key of n1"

// cloned has three boards, and a copy of the second that has been noticed by all.
func cloned(f *fleet) (boards []*board, clone *board) {
	boards = f.boot(3)
	<-time.After(10 * time.Second)
	clone = boards[1].copyTo(3, "copy").on()
	f.throughout(5*time.Second, "the original answers", func() bool { return answers(boards, "n1") })
	for _, b := range boards {
		if w := b.sees("n1").Warning; !strings.Contains(w, cloneWords) || !strings.Contains(w, clone.mesh.Addrs()[0]) || !b.log.has(cloneWords) {
			f.t.Errorf("%s warns of %q", b.self, w)
		}
	}
	if p := clone.sees("n1").Problem; !strings.Contains(p, "this one is shut out") || !strings.Contains(p, "switch one off") || !clone.log.has(cloneWords) {
		f.t.Errorf("the copy says %q", p)
	}
	return boards, clone
}

// answers reports whether the other two boards take the one with that label for n1.
func answers(boards []*board, label string) bool {
	for _, b := range []*board{boards[0], boards[2]} {
		if b.who("n1") != label || string(b.sees("n1").Offer.Catalog) != label {
			return false
		}
	}
	return true
}

func untroubled(boards ...*board) bool {
	for _, b := range boards {
		if n := b.sees("n1"); n.Problem+n.Warning != "" {
			return false
		}
	}
	return true
}

func TestACloneIsReportedAndNeverAnswers(t *testing.T) {
	inFleet(t, 4, func(t *testing.T, f *fleet) {
		boards, clone := cloned(f)
		original := boards[1]
		f.throughout(time.Minute, "the original answers", func() bool { return answers(boards, "n1") && !untroubled(boards[0]) })
		notTheCopy := func() bool { return boards[0].who("n1") != "copy" && boards[2].who("n1") != "copy" }

		f.isolate(1, 4, true)
		f.throughout(3*time.Second, "a gap in the Wi-Fi lets no copy in", notTheCopy)
		f.isolate(1, 4, false)
		f.throughout(10*time.Second, "it stays out", notTheCopy)

		original.Close()
		original.mesh.Close()
		<-time.After(3 * time.Second)
		original.on()
		f.throughout(15*time.Second, "a restart lets no copy in", notTheCopy)
		if !answers(boards, "n1") || untroubled(boards[0]) {
			t.Error("the original has not come back, with its warning")
		}

		clone.off()
		f.within(25*time.Second, "the warning clears", func() bool { return untroubled(boards...) })
	})
}

func TestACloneTakesOverOnceTheOriginalIsOff(t *testing.T) {
	inFleet(t, 4, func(_ *testing.T, f *fleet) {
		boards, clone := cloned(f)
		boards[1].off()
		f.within(30*time.Second, "the copy answers", func() bool { return answers(boards, "copy") && untroubled(boards[0], boards[2], clone) })
		<-time.After(10 * time.Second)
		boards[1].on()
		f.throughout(20*time.Second, "it keeps its place", func() bool { return answers(boards, "copy") })
	})
}

func TestReplacingTheNameClearsAClone(t *testing.T) {
	inFleet(t, 5, func(t *testing.T, f *fleet) {
		boards, clone := cloned(f)
		heir := &board{fleet: f, identity: f.cluster.Identity(t, privacy.Member{Name: "n1"}), dir: t.TempDir(), host: 4, label: "heir"}
		if err := heir.on().mesh.Dialer.DialAddr(t.Context(), boards[0].mesh.Addrs()[0]); err != nil {
			t.Fatal(err)
		}
		f.within(20*time.Second, "the heir answers, and both are told", func() bool {
			return answers(boards, "heir") && untroubled(boards[0], boards[2], heir) && clone.mesh.Ousted() != nil && boards[1].mesh.Ousted() != nil
		})
	})
}

func TestClonesThatStartTogetherSettleOnOne(t *testing.T) {
	for _, apart := range []string{"", "each reaches one node"} {
		inFleet(t, 4, func(_ *testing.T, f *fleet) {
			boards := f.boot(3)
			boards[1].off()
			clone := boards[1].copyTo(3, "copy")
			f.links.SetCut(1, 2, apart != "")
			f.links.SetCut(3, 0, apart != "")
			boards[1].on()
			clone.on()
			<-time.After(30 * time.Second)
			holder := boards[0].who("n1")
			f.throughout(time.Minute, "all take "+holder+" for n1", func() bool { return answers(boards, holder) && !untroubled(boards[0]) })
		})
	}
}

func TestARestartOrAMoveIsNoClone(t *testing.T) {
	inFleet(t, 4, func(t *testing.T, f *fleet) {
		boards := f.boot(3)
		b := boards[1]
		for i, host := range []int{1, 1, 3, 1, 3, 3} {
			b.off()
			b.host, b.label = host, strings.Repeat("again", i+1)
			b.on()
			if i == 3 { // It dies in the middle of its hellos.
				<-time.After(25 * ms)
				continue
			}
			f.within(2*time.Second, "it is back", func() bool { return allMeet(boards...) && answers(boards, b.label) })
		}
		<-time.After(time.Minute)
		for _, b := range boards {
			if b.log.has(cloneWords) {
				t.Errorf("%s has logged a clone", b.self)
			}
		}
	})
}
