// Package testbedctl keeps a testbed up between the commands of `edged testbed`.
//
// A [Server] owns the [testbed.Cluster]. Later commands find it by its name, through a
// socket in its [Home], and each sends one [Request].
package testbedctl

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/netip"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/testbed"
)

// maxRequest is far above a request that names every node.
const maxRequest = 1 << 20

// Op is what a request asks of a running testbed.
type Op string

// The operations. Each is named after the command that sends it.
const (
	OpNodes  Op = "nodes"
	OpLinks  Op = "links"
	OpRun    Op = "run" // only returns the command line; the caller runs it
	OpLink   Op = "link"
	OpCut    Op = "cut"
	OpHeal   Op = "heal"
	OpKill   Op = "kill"
	OpStop   Op = "stop"
	OpStart  Op = "start"
	OpFreeze Op = "freeze"
	OpThaw   Op = "thaw"
	OpMove   Op = "move"
	OpFill   Op = "fill"
	OpFree   Op = "free"
	OpDown   Op = "down"
)

// Request is one JSON value on a connection of its own, answered by one [Reply].
type Request struct {
	Op    Op
	Nodes []string
	// Shape holds the text of those [shaper.ShapeKeys] that OpLink changes.
	Shape map[string]string
	// Address is where OpMove takes its node.
	Address netip.Addr
}

// Reply holds an error, or the fields that answer the request's operation.
type Reply struct {
	Error *fault.Error
	Nodes []NodeState
	Links []testbed.Traffic
	// Warnings is what is wrong in a testbed that has just come up.
	Warnings []string
	// Stopped says that the daemon of OpRun's node is not running.
	Stopped bool
	// Prefix and Env make a command line run on a node's host.
	Prefix, Env []string
}

// NodeState describes a node. PID is 0 unless its daemon runs.
type NodeState struct {
	Name, Address, Dir string
	PID                int
	Frozen             bool
}

// serve answers requests until the listener is closed and each has its reply. A
// request's context ends when its caller leaves.
func serve(l net.Listener, answer func(context.Context, Request) (Reply, error)) {
	calls := life.New()
	defer calls.End(nil)
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		calls.Go(func() {
			defer conn.Close()
			req, ok := readRequest(calls, conn)
			if !ok {
				return
			}
			ctx, cancel := context.WithCancel(context.Background())
			go func() {
				defer cancel()
				_, _ = io.Copy(io.Discard, conn)
			}()
			reply, err := answer(ctx, req)
			_ = writeReply(conn, reply, err) // the caller may have left
		})
	}
}

// readRequest gives up when ctx ends, so that a caller that never speaks does not hold up the end.
func readRequest(ctx context.Context, conn net.Conn) (req Request, ok bool) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&req)
	open := stop()
	return req, open && err == nil
}

// writeReply sends the reply, or the error if there is one.
func writeReply(w io.Writer, reply Reply, err error) error {
	if err != nil {
		reply = Reply{Error: fault.From(err)}
	}
	return json.NewEncoder(w).Encode(reply)
}

// readReply undoes [writeReply].
func readReply(r io.Reader) (Reply, error) {
	var reply Reply
	if err := json.NewDecoder(r).Decode(&reply); err != nil {
		return reply, fault.New(fault.Unreachable, "the testbed ended without an answer").Fix("Run `edged testbed down` to remove what it left.")
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}
