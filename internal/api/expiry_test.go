package api

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/clock/clocktest"
	"github.com/edged/edged/internal/cluster/state"
)

const day = 24 * time.Hour

// expiring is a node with one token, which was made to last a day.
type expiring struct {
	*TokenStore
	t      *testing.T
	board  *clocktest.Board
	secret string
}

// newExpiring makes the token while the clock is wrong by so much, and then sets that right.
func newExpiring(t *testing.T, wrong time.Duration) *expiring {
	l := &expiring{t: t, board: clocktest.New()}
	l.TokenStore = OpenTokenStore(state.Folder(t.TempDir()), levelOne, l.board.Read)
	t.Cleanup(func() { l.stop() })
	l.board.Step(wrong)
	token, err := l.CreateToken(t.Context(), TokenRequest{Name: "day", TTL: day})
	if err != nil {
		t.Fatal(err)
	}
	l.board.Step(-wrong)
	l.secret = token.Secret
	return l
}

func (l *expiring) stop() {
	if err := l.Close(); err != nil {
		l.t.Fatal(err)
	}
}

// cutPower stops it with no last write.
func (l *expiring) cutPower() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.stopTimer()
}

// boot starts it again after so long, with the clock stepped.
func (l *expiring) boot(off, step time.Duration) {
	l.board.Pass(off)
	l.board.Step(step)
	l.board.Reboot()
	l.TokenStore = OpenTokenStore(l.folder, levelOne, l.board.Read)
}

func (l *expiring) wantToWork(works bool) {
	l.t.Helper()
	if (l.find(l.secret) != nil) != works {
		l.t.Errorf("whether the token works is not %v", works)
	}
}

func TestATokenLastsItsRealTimeAndNoClockRevivesIt(t *testing.T) {
	for _, wrong := range []time.Duration{-10 * day, 0, 10 * day} {
		synctest.Test(t, func(t *testing.T) {
			l := newExpiring(t, wrong)
			session := l.find(l.secret).span
			<-time.After(day - time.Second)
			l.wantToWork(true)
			// Nothing uses it meanwhile.
			<-time.After(time.Second)
			synctest.Wait()
			if session.Err() == nil {
				t.Error("its sessions go on")
			}
			l.cutPower()
			l.boot(0, -day/2)
			l.wantToWork(false)
			if tokens, _ := l.ListTokens(t.Context()); len(tokens) > 0 {
				t.Errorf("it lists %v", tokens)
			}
		})
	}
}

func TestAfterARebootATokenEndsByEitherClock(t *testing.T) {
	// The time for which the board was off counts.
	l := newExpiring(t, -10*day)
	l.stop()
	l.boot(23*time.Hour, 0)
	l.wantToWork(true)
	l.board.Step(2 * time.Hour)
	l.wantToWork(false)

	// So does its uptime, though each boot sets the clock back.
	l = newExpiring(t, 0)
	for range 2 {
		l.board.Pass(20 * time.Minute)
		l.stop()
		l.boot(0, -20*time.Minute)
	}
	l.board.Pass(day - 41*time.Minute)
	l.wantToWork(true)
	l.board.Pass(time.Minute)
	l.wantToWork(false)

	// A clock that is plainly behind proves nothing, until it is set.
	l = newExpiring(t, 0)
	l.cutPower()
	l.boot(time.Hour, -1000*day)
	l.wantToWork(false)
	if warnings := fmt.Sprint(l.Warnings()); !strings.Contains(warnings, "token day is refused, as this node's clock has gone back") {
		t.Errorf("the warnings are %s", warnings)
	}
	l.board.Step(1000 * day)
	l.wantToWork(true)
}
