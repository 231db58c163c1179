package api

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

type noNode struct{ Node }

func (noNode) For(b exchange.Bearer, listener string) Data { return Data{}.For(b, listener) }

func levelOne() privacy.Member { return privacy.Member{Name: "lab", Level: 1} }

func TestRepeatedFailuresAreSlowedAndARightTokenIsNot(t *testing.T) {
	tokens := OpenTokenStore(state.Folder(t.TempDir()), levelOne, host.Clock)
	token, err := tokens.CreateToken(t.Context(), TokenRequest{})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		auth := NewAuthenticator(noNode{}, tokens, NewMetrics())
		try := func(secret, from string) time.Duration {
			start := time.Now()
			if _, err := auth.Authenticate(t.Context(), secret, netip.MustParseAddr(from), "http"); (err == nil) != (secret == token.Secret) {
				t.Errorf("%s gets %v", secret, err)
			}
			return time.Since(start)
		}
		var waits []time.Duration
		for i := range 70 {
			waits = append(waits, try("wrong", fmt.Sprint("2001:db8::", i+1)))
		}
		waits = append(waits[:10], waits[69], try(token.Secret, "2001:db8::1"), try("wrong", "192.0.2.1"))
		<-time.After(failureMemory)
		if got := fmt.Sprint(append(waits, try("wrong", "2001:db8::1"))); got != "[0s 0s 0s 100ms 200ms 400ms 800ms 1.6s 2s 2s 2s 0s 0s 0s]" {
			t.Errorf("the waits are %s", got)
		}
	})
}

func TestATokenStoreRefusesWhatItCannotKeep(t *testing.T) {
	folder := state.Folder(t.TempDir())
	tokens := OpenTokenStore(folder, levelOne, host.Clock)
	refuses := func(req TokenRequest, text string) {
		t.Helper()
		if _, err := tokens.CreateToken(t.Context(), req); !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("%+v gets %v", req, err)
		}
	}
	token, _ := tokens.CreateToken(t.Context(), TokenRequest{Name: "a"})
	refuses(TokenRequest{Name: "a"}, "already a token a")
	refuses(TokenRequest{Name: "a\nb"}, "not a valid name")
	refuses(TokenRequest{Level: new(privacy.Level(-1))}, "cannot have level -1")
	for len(tokens.tokens) < maxTokens {
		tokens.tokens = append(tokens.tokens, newLiveToken(state.Token{}))
	}
	refuses(TokenRequest{}, "already has 256 tokens")

	if err := os.WriteFile(folder.Path("tokens"), []byte("edged tokens 1\ntorn"), 0o600); err != nil {
		t.Fatal(err)
	}
	tokens = OpenTokenStore(folder, levelOne, host.Clock)
	refuses(TokenRequest{}, "is damaged")
	if tokens.find(token.Secret) != nil || len(tokens.Warnings()) != 1 {
		t.Errorf("the warnings are %q", tokens.Warnings())
	}
}
