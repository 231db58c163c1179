package faultrun

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// outcome is what a user sees of a command.
type outcome struct {
	command        string
	code           int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("%s: exit %d: %s", o.command, o.code, strings.Join(strings.Fields(o.stderr), " "))
}

// edged runs a command on a node's host, once no fault is held.
func (r *run) edged(node, stdin string, args ...string) outcome {
	r.gate.RLock()
	r.fly(node, 1)
	r.gate.RUnlock()
	defer r.fly(node, -1)
	return r.edgedNow(node, stdin, args...)
}

// edgedNow is edged for whoever holds a fault.
func (r *run) edgedNow(node, stdin string, args ...string) outcome {
	o := outcome{command: fmt.Sprintf("%s$ edged %s", node, strings.Join(args, " "))}
	var stdout, stderr strings.Builder
	cmd := r.cluster.Command(r.ctx, node, "edged", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	defer time.AfterFunc(*hang, func() { r.hung(o.command) }).Stop()
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	o.code, o.stdout, o.stderr = cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()
	r.note("(%.1fs) %v", time.Since(began).Seconds(), o)
	return o
}

func (r *run) fly(node string, commands int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight[node] += commands
}

// hung gives the run up, and has each daemon say where its goroutines are.
func (r *run) hung(what string) {
	r.dumped.Do(func() {
		if r.ctx.Err() != nil {
			return
		}
		r.fail("hung for %v: %s", *hang, what)
		defer r.giveUp()
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		before := map[string]int{}
		for _, node := range nodes {
			if pid := r.cluster.PID(node); pid != 0 {
				before[node] = len(r.log(node))
				_, _ = syscall.Kill(pid, syscall.SIGQUIT), r.cluster.Thaw(node) // it may have just ended
			}
		}
		r.giveUp()
		for node, from := range before {
			for r.cluster.PID(node) != 0 && pause(ctx, 50*time.Millisecond) {
				continue
			}
			r.t.Logf("the goroutines of %s:\n%s", node, ownFrames(r.log(node)[from:]))
		}
	})
}

var ownFrame = regexp.MustCompile(`(?m)^\S+/edged/(?:internal/)?(\S+)\(.*\n\t\S+(:\d+)`)

// ownFrames gives a line to each distinct stack of a dump that is in edged's code. The log has the rest.
func ownFrames(dump string) string {
	var lines []string
	for stack := range strings.SplitSeq(dump, "\n\n") {
		var frames []string
		for _, frame := range ownFrame.FindAllStringSubmatch(stack, -1) {
			frames = append(frames, frame[1]+frame[2])
		}
		if frames != nil {
			_, state, _ := strings.Cut(stack, "[")
			state, _, _ = strings.Cut(state, "]")
			lines = append(lines, fmt.Sprintf("%s [%s]", strings.Join(frames, " < "), state))
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

var (
	// causeAndRemedy is how every error ends.
	causeAndRemedy = regexp.MustCompile(`(?ms)^edged: (.+)\.\n[^\n]+\.\n\z`)
	namesANode     = regexp.MustCompile(`\b(` + strings.Join(nodes, "|") + `)\b`)
	noRoom         = regexp.MustCompile(`(?i)no space left|disk .*is full`)
	// jargon is what tells a user nothing.
	jargon = regexp.MustCompile(`context (canceled|deadline)|12D3Koo|/ip4/|code: 0x|Application error|stream reset|goroutine`)
)

// checkError fails unless a fault can explain the error, and it says so clearly and
// with the right exit code. It counts the error under the name of what failed.
func (r *run) checkError(what string, o outcome) {
	parts := causeAndRemedy.FindStringSubmatch(o.stderr)
	if parts == nil || jargon.MatchString(parts[1]) {
		r.fail("an unclear error: %v", o)
		return
	}
	switch cause := parts[1]; {
	case o.code == 4 && strings.Contains(cause, "daemon"), o.code == 1 && strings.Contains(cause, "lost the daemon"):
		r.count(what+" whose own daemon was down", 1)
	case o.code == 4 && namesANode.MatchString(cause):
		r.count(what+" that named an unreachable node", 1)
	case o.code == 1 && noRoom.MatchString(o.stderr):
		r.count(what+" that met a full disk", 1)
	default:
		r.fail("an error that no fault explains, or with the wrong exit code: %v", o)
	}
}

// difference describes the first line in which two texts differ.
func difference(got, want string) string {
	g, w := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			return fmt.Sprintf("line %d is %.100q, and should be %.100q; there are %d lines, and should be %d", i+1, g[i], w[i], len(g)-1, len(w)-1)
		}
	}
	return fmt.Sprintf("there are %d lines, and should be %d", len(g)-1, len(w)-1)
}

// listed returns the rows that a command prints.
func listed[Row any](r *run, node string, args ...string) (rows []Row, o outcome) {
	o = r.edged(node, "", append(args, "--format", "json")...)
	if o.code == 0 {
		if err := json.Unmarshal([]byte(o.stdout), &rows); err != nil {
			r.fail("%v in the output of %v", err, o)
		}
	}
	return rows, o
}
