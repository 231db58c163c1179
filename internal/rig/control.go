package rig

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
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
	// Shape holds the text of those [ShapeKeys] that OpLink changes.
	Shape map[string]string
	// Address is where OpMove takes its node.
	Address netip.Addr
}

// Reply holds an error, or the fields that answer the request's operation.
type Reply struct {
	Error *fault.Error
	Nodes []NodeState
	Links []LinkState
	// Warnings is what is amiss in a testbed that has just come up.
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

// LinkState describes one direction of a link.
type LinkState struct {
	From, To string
	shaper.State
}

// Serve answers requests until the listener is closed and each has its reply. A
// request's context ends when its caller leaves.
func Serve(l net.Listener, answer func(context.Context, Request) (Reply, error)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	listening, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		calls.Go(func() {
			defer conn.Close()
			var req Request
			// A caller that never speaks must not hold up the end.
			spoken := context.AfterFunc(listening, func() { conn.Close() })
			if err := json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&req); !spoken() || err != nil {
				return
			}
			ctx, cancel := context.WithCancel(context.Background())
			go func() {
				defer cancel()
				_, _ = io.Copy(io.Discard, conn)
			}()
			reply, err := answer(ctx, req)
			_ = WriteReply(conn, reply, err) // the caller may have left
		})
	}
}

// WriteReply sends the reply, or the error if there is one.
func WriteReply(w io.Writer, reply Reply, err error) error {
	if err != nil {
		reply = Reply{Error: fault.From(err)}
	}
	return json.NewEncoder(w).Encode(reply)
}

// ReadReply undoes [WriteReply].
func ReadReply(r io.Reader) (Reply, error) {
	var reply Reply
	if err := json.NewDecoder(r).Decode(&reply); err != nil {
		return reply, fault.New(fault.Unreachable, "the testbed ended without an answer").Fix("Run `edged testbed down` to remove what it left.")
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}
