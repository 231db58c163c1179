package pgwire

import (
	"crypto/tls"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/edged/edged/internal/api"
)

// A connection's first message opens with a protocol version, or with one of these.
const cancelCode, tlsCode, gssCode = 80877102, 80877103, 80877104

// tlsRecord is the first byte from a client that starts TLS without asking.
const tlsRecord = 0x16

// login takes a connection from its first byte until it has a session and its settings.
func (c *conn) login(socket *api.Conn) error {
	timer := time.AfterFunc(c.server.timeouts.login, func() {
		c.end(failure(cancelled, "the login took longer than %v", c.server.timeouts.login))
	})
	defer timer.Stop()
	startupMessage, err := readStartup(c.wire, c.server.listener.TLS, c.server.cancel)
	if err != nil {
		return err
	}
	if socket.Excess {
		return coded(tooManyConnections, api.ErrTooManyConnections)
	}
	params, err := c.negotiate(startupMessage)
	if err != nil {
		return err
	}
	c.wire.send(&pgproto3.AuthenticationCleartextPassword{})
	if err := c.wire.flush(); err != nil {
		return err
	}
	msg, _, err := readMessage(c.wire.in, maxLoginMessage)
	if err != nil {
		return err
	}
	password, ok := msg.(*pgproto3.PasswordMessage)
	if !ok {
		return violation("the client sent no password").hint("Give a token from `edged token` as the password.")
	}
	c.session, err = c.server.auth.Authenticate(c.ctx, strings.TrimSpace(password.Password), socket.From, Name)
	if err != nil {
		return err
	}
	if err := c.session.MayRead(); err != nil {
		return err
	}
	initial, err := startingSettings(params, c.server.zone)
	c.txn = newTransaction(initial)
	return err
}

// readStartup deals with the requests that may come before the startup message, and returns that.
func readStartup(w *wire, config *tls.Config, cancel func(*pgproto3.CancelRequest)) ([]byte, error) {
	if first, _ := w.in.Peek(1); len(first) == 1 && first[0] == tlsRecord {
		return nil, errGone // it would not understand a reply
	}
	asked := map[uint32]bool{}
	for {
		body, err := readBody(w.in, maxLoginMessage)
		if err != nil {
			return nil, err
		}
		if len(body) < 4 {
			return nil, violation("the startup message is malformed")
		}
		code := binary.BigEndian.Uint32(body)
		switch {
		case asked[code]:
			return nil, violation("the client asked twice for encryption")
		case code == cancelCode:
			// Even with a certificate, since most clients send it in the clear.
			if req := new(pgproto3.CancelRequest); req.Decode(body) == nil {
				cancel(req)
			}
			return nil, errGone
		case code == tlsCode && config != nil:
			err = w.secure(config)
		case code == tlsCode || code == gssCode:
			w.pending = append(w.pending, 'N')
			err = w.flush()
		case config != nil && !asked[tlsCode]:
			return nil, failure(notAuthorized, "this listener speaks only TLS").hint("Connect with sslmode=verify-full, and the node's certificate as sslrootcert.")
		default:
			return body, nil
		}
		if err != nil {
			return nil, err
		}
		asked[code] = true
	}
}

// negotiate agrees on version 3.0 or 3.2, and returns the startup message's parameters.
func (c *conn) negotiate(startupMessage []byte) (map[string]string, error) {
	asked := binary.BigEndian.Uint32(startupMessage)
	if asked>>16 != 3 {
		return nil, failure(unsupported, "the client speaks protocol %d.%d, and edged speaks 3.0 and 3.2", asked>>16, asked&0xffff)
	}
	version, secret := uint32(pgproto3.ProtocolVersion30), 4
	if asked >= pgproto3.ProtocolVersion32 {
		version, secret = pgproto3.ProtocolVersion32, 32
	}
	c.key.SecretKey = make([]byte, secret)
	binary.BigEndian.PutUint32(startupMessage, version)
	var startup pgproto3.StartupMessage
	if startup.Decode(startupMessage) != nil {
		return nil, violation("the startup message is malformed")
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
			delete(startup.Parameters, name)
		}
	}
	if version != asked || len(extensions) > 0 {
		// Whatever the field's name, clients expect the major version in it too.
		c.wire.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version, UnrecognizedOptions: extensions})
	}
	return startup.Parameters, nil
}
