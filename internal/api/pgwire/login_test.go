package pgwire_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	pg "github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// raw is a client that sends just what it is told to.
type raw struct {
	net.Conn
	t        *testing.T
	frontend *pg.Frontend
	key      pg.BackendKeyData
}

func dial(t *testing.T, address string) *raw {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return &raw{Conn: conn, t: t, frontend: pg.NewFrontend(conn, conn)}
}

func hello(settings ...string) *pg.StartupMessage {
	m := &pg.StartupMessage{ProtocolVersion: pg.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}}
	for i := 0; i < len(settings); i += 2 {
		m.Parameters[settings[i]] = settings[i+1]
	}
	return m
}

const loggedIn = "AuthenticationCleartextPassword AuthenticationOk BackendKeyData I"

func (c *raw) login(secret string) *raw {
	c.t.Helper()
	c.send(hello(), &pg.PasswordMessage{Password: secret})
	if got := c.until(1); got != loggedIn {
		c.t.Fatalf("the login gives %s", got)
	}
	return c
}

func (c *raw) send(messages ...pg.FrontendMessage) {
	for _, m := range messages {
		c.frontend.Send(m)
	}
	must(c.t, c.frontend.Flush())
}

// next returns a word for the next message, or "" at the end of the connection.
func (c *raw) next() string {
	msg, err := c.frontend.Receive()
	if os.IsTimeout(err) {
		c.t.Fatal(err)
	}
	var parts []string
	switch m := msg.(type) {
	case nil:
		return ""
	case *pg.ParameterStatus:
		return c.next()
	case *pg.ReadyForQuery:
		return string(m.TxStatus)
	case *pg.CommandComplete:
		return string(m.CommandTag)
	case *pg.ErrorResponse:
		return strings.TrimPrefix(m.Severity+" "+m.Code, "ERROR ")
	case *pg.NegotiateProtocolVersion:
		return fmt.Sprintf("Version(%x %v)", m.NewestMinorProtocol, m.UnrecognizedOptions)
	case *pg.ParameterDescription:
		return fmt.Sprint("Params", m.ParameterOIDs)
	case *pg.RowDescription:
		for _, f := range m.Fields {
			parts = append(parts, fmt.Sprintf("%s:%d", f.Name, f.DataTypeOID))
		}
		return fmt.Sprint("Columns", parts)
	case *pg.DataRow:
		for _, value := range m.Values {
			parts = append(parts, string(value))
		}
		return strings.Join(parts, "|")
	case *pg.BackendKeyData:
		c.key = *m
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", msg), "*pgproto3.")
}

// until returns the messages up to a count of ReadyForQuery, or to the end.
func (c *raw) until(ready int) string {
	var words []string
	for ready != 0 {
		word := c.next()
		if word == "" {
			break
		}
		words = append(words, word)
		if word == "I" || word == "T" || word == "E" {
			ready--
		}
	}
	return strings.Join(words, " ")
}

func (c *raw) expect(want string, messages ...pg.FrontendMessage) {
	c.t.Helper()
	c.send(messages...)
	ready := 0
	for word := range strings.FieldsSeq(want) {
		if word == "I" || word == "T" || word == "E" {
			ready++
		}
	}
	if got := c.until(ready); got != want {
		c.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (c *raw) ends(want string) {
	c.t.Helper()
	if got := c.until(-1); got != want {
		c.t.Errorf("the connection ends with %q, want %q", got, want)
	}
}

// idle is a node that no query gets as far as.
type idle struct{ api.Node }

func (idle) For(exchange.Bearer, string) api.Data { return api.Data{} }

// bare returns the address of a listener with no node behind it, and a token.
func bare(t *testing.T, login, between, stall time.Duration) (address, secret string) {
	t.Parallel()
	metrics, tokens := api.NewMetrics(), api.OpenTokenStore(state.Folder(t.TempDir()), func() privacy.Member { return privacy.Member{} }, host.Clock)
	token, err := tokens.CreateToken(t.Context(), api.TokenRequest{})
	must(t, err)
	l, err := api.ListenOn(pgwire.Name, netip.MustParseAddrPort("127.0.0.1:0"), nil, metrics)
	must(t, err)
	s := pgwire.ServeWithTimeouts(l, api.NewAuthenticator(idle{}, tokens, metrics), login, between, stall)
	t.Cleanup(func() { must(t, s.Close()) })
	return l.Addr().String(), token.Secret
}

func TestLogins(t *testing.T) {
	address, secret := bare(t, time.Hour, time.Hour, time.Hour)
	password := &pg.PasswordMessage{Password: secret}
	const asked = "AuthenticationCleartextPassword "
	version := func(v uint32, settings ...string) *pg.StartupMessage {
		m := hello(settings...)
		m.ProtocolVersion = v
		return m
	}
	for _, refused := range []struct {
		want string
		sent []pg.FrontendMessage
	}{
		{asked + "FATAL 28P01", []pg.FrontendMessage{hello(), &pg.PasswordMessage{Password: secret + "x"}}},
		{asked + "FATAL 28P01", []pg.FrontendMessage{hello(), &pg.PasswordMessage{}}},
		{asked + "FATAL 08P01", []pg.FrontendMessage{hello(), &pg.Query{String: "SELECT 1"}}},
		{asked + "FATAL 22023", []pg.FrontendMessage{hello("client_encoding", "LATIN1"), password}},
		{asked + "FATAL 42704", []pg.FrontendMessage{hello("replication", "true"), password}},
		{asked + "FATAL 42601", []pg.FrontendMessage{hello("options", "-e"), password}},
		{"FATAL 0A000", []pg.FrontendMessage{version(2 << 16)}},
	} {
		c := dial(t, address)
		c.send(refused.sent...)
		c.ends(refused.want)
	}

	c := dial(t, address)
	for _, request := range []pg.FrontendMessage{&pg.GSSEncRequest{}, &pg.SSLRequest{}} {
		c.send(request)
		if reply, err := io.ReadAll(io.LimitReader(c, 1)); string(reply) != "N" {
			t.Errorf("%T gets %q, %v", request, reply, err)
		}
	}
	c.expect("Version(30002 [_pq_.more]) "+loggedIn, version(3<<16|9999, "_pq_.more", "on"), password)
	if len(c.key.SecretKey) != 32 {
		t.Errorf("the cancel key has %d bytes", len(c.key.SecretKey))
	}
}

func TestAMessageIsRefusedByItsHeader(t *testing.T) {
	address, secret := bare(t, time.Hour, time.Hour, time.Hour)
	write := func(c *raw, bytes string) *raw {
		_, err := io.WriteString(c, bytes)
		must(t, err)
		return c
	}
	write(dial(t, address), "GET ").ends("FATAL 54000")
	c := dial(t, address)
	c.send(hello())
	write(c, "p\x00\x00\x27\x15").ends("AuthenticationCleartextPassword FATAL 54000")
	for bytes, want := range map[string]string{"Q\x00\x10\x00\x05": "54000", "Q\x00\x00\x00\x03": "08P01", "F": "08P01", "B\x00\x00\x00\x05x": "08P01"} {
		write(dial(t, address).login(secret), bytes).ends("FATAL " + want)
	}
}

func TestASilentClientIsDropped(t *testing.T) {
	const brief = 200 * time.Millisecond
	t.Run("login", func(t *testing.T) {
		address, _ := bare(t, brief, time.Hour, time.Hour)
		dial(t, address).ends("FATAL 57014")
	})
	t.Run("idle", func(t *testing.T) {
		address, secret := bare(t, time.Hour, brief, time.Hour)
		dial(t, address).login(secret).ends("FATAL 57P05")
	})
	t.Run("stall", func(t *testing.T) {
		address, secret := bare(t, time.Hour, time.Hour, brief)
		c := dial(t, address).login(secret)
		// It asks and never reads, until the node has had enough.
		var err error
		for err == nil {
			c.frontend.Send(&pg.Query{String: strings.Repeat("SHOW ALL;", 1000)})
			err = c.frontend.Flush()
		}
		if os.IsTimeout(err) {
			t.Error(err)
		}
	})
}

func TestConnectionsAreLimited(t *testing.T) {
	address, secret := bare(t, time.Hour, time.Hour, time.Hour)
	var last *raw
	for range api.MaxConnections {
		last = dial(t, address).login(secret)
	}
	extra := dial(t, address)
	extra.send(hello())
	extra.ends("FATAL 53300")
	last.Close()
	meshtest.Eventually(t, "a place is free", func() bool {
		c := dial(t, address)
		defer c.Close()
		c.send(hello())
		return c.next() == "AuthenticationCleartextPassword"
	})
}
