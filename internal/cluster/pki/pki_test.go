package pki

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
)

var (
	clusterKey = PrivateKey{1}
	memberKey  = PrivateKey{2}
	lab        = privacy.Member{Name: "lab", Level: 3, Tags: []string{"clinic", "north"}}
	noon       = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	token      = Token{Cluster: clusterKey.Public(), Inviter: memberKey.Public(), Secret: Secret{7}, Addrs: []string{"192.0.2.7:7420", "pi.local:1"}}
)

func issue(t testing.TB, cluster PrivateKey) Certificate {
	t.Helper()
	cert, err := Issue(cluster, lab, memberKey.Public(), 5)
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestCertificate(t *testing.T) {
	data := issue(t, clusterKey).Bytes()
	cert, err := Verify(clusterKey.Public(), data)
	if err != nil || !reflect.DeepEqual(cert.Member(), lab) || cert.Serial() != 5 || cert.Key() != memberKey.Public() {
		t.Fatalf("got %+v, %v", cert, err)
	}
	if _, err := Verify(PrivateKey{9}.Public(), data); !errors.Is(err, ErrForeign) {
		t.Errorf("under another cluster's key: %v", err)
	}
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		if _, err := Verify(clusterKey.Public(), changed); err == nil {
			t.Errorf("byte %d is not covered", i)
		}
	}
	_, err = NewIdentity(clusterKey.Public(), PrivateKey{9}, data)
	wantError(t, err, "another key")
}

func TestACertificateCarriesItsKindAndPeak(t *testing.T) {
	if node := issue(t, clusterKey); node.User() || node.Peak() != 3 {
		t.Errorf("a new node has %+v", node.body)
	}
	user, err := Grant{Member: lab, Peak: 7, User: true}.Certificate(clusterKey)
	if err != nil || !user.User() || user.Peak() != 7 || user.Member().Level != 3 {
		t.Errorf("a lowered user has %+v, %v", user.body, err)
	}
}

func TestASignatureIsForOnePurposeAndCluster(t *testing.T) {
	id := Identity{Key: memberKey, Certificate: issue(t, clusterKey)}
	sig := id.Sign("ab", []byte("c"))
	if !id.Certificate.Signed("ab", []byte("c"), sig) {
		t.Error("a good signature failed")
	}
	if id.Certificate.Signed("a", []byte("bc"), sig) || issue(t, PrivateKey{9}).Signed("ab", []byte("c"), sig) {
		t.Error("a signature held elsewhere")
	}
}

func TestAPrivateKeyDoesNotPrint(t *testing.T) {
	id := Identity{Key: PrivateKey(bytes.Repeat([]byte{0xab}, 32))}
	if text := fmt.Sprintf("%v %+v %#v %x", id, id, id, id.Key); strings.Contains(text, "171") || strings.Contains(text, "ab") {
		t.Error(text)
	}
}

func TestCheckMember(t *testing.T) {
	for _, name := range []string{"a", "EWR", "pi-4.north_2", strings.Repeat("x", 63)} {
		if err := CheckMember(privacy.Member{Name: name, Level: 9, Tags: []string{name}}); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "tag:clinic", "..", "a/b", "-a", "a b", "a\n", "é", strings.Repeat("x", 64)} {
		wantError(t, CheckMember(privacy.Member{Name: name}), "not a valid name")
		wantError(t, CheckMember(privacy.Member{Name: "a", Tags: []string{name}}), "not a valid tag")
	}
	wantError(t, CheckMember(privacy.Member{Name: "a", Level: 10}), "no level 10")
	wantError(t, CheckMember(privacy.Member{Name: "a", Level: -1}), "no level -1")
	wantError(t, CheckMember(privacy.Member{Name: "a", Tags: make([]string, MaxTags+1)}), "too many")
}

func TestEverySlipInATokenIsCaught(t *testing.T) {
	text := token.Encode()
	if got, err := ParseToken(" " + strings.ToUpper(text[:40]) + "\r\n" + text[40:] + "\n"); err != nil || !reflect.DeepEqual(got, token) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range text {
		slips := []string{text[:i], text[:i] + text[i+1:]}
		for _, c := range "abz27!" {
			slips = append(slips, text[:i]+string(c)+text[i+1:])
		}
		for _, slip := range slips {
			if slip != text {
				_, err := ParseToken(slip)
				wantError(t, err, "mistyped")
			}
		}
	}
	_, err := ParseToken(sealText(tokenPrefix, []byte{tokenVersion + 1}))
	wantError(t, err, "newer edged")
}

func FuzzParseToken(f *testing.F) {
	f.Add([]byte(token.Encode()))
	f.Add(append(append([]byte{tokenVersion}, make([]byte, 80)...), 3, 'a', ':', '1'))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second form has a good checksum, and so reaches the parser behind it.
		for _, text := range []string{string(data), sealText(tokenPrefix, slices.Clone(data))} {
			if got, err := ParseToken(text); err == nil && got.Encode() != strings.ToLower(strings.Join(strings.Fields(text), "")) {
				t.Errorf("%q reads as %q", text, got.Encode())
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	good := issue(f, clusterKey).Bytes()
	f.Add(good)
	f.Add(good[:64])
	cluster := clusterKey.Public()
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Verify(cluster, data); (err == nil) != bytes.Equal(data, good) {
			t.Errorf("%x: %v", data, err)
		}
	})
}
