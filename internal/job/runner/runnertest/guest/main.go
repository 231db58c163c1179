// Guest is a program for tests, whose first argument is its mode:
//
//	echo          copies its input (the default)
//	upper         copies its input in upper case
//	args A...     prints EDGED_UNIT and then each argument, a line each
//	exit N        says "guest exits" on standard error, and exits with N
//	fail-on TEXT  does as "exit 1" if its input holds TEXT, and else as "echo"
//	sleep D       waits for a duration such as 300ms, and then does as "echo"
//	loop          never ends
//	alloc [N]     fills N MiB of memory, or all that there is
//	flood         writes without end
//	world         prints its environment, whether it sees files, the time and a random text
//
// It does without fmt, since a smaller module compiles sooner.
package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

var kept [][]byte

func main() {
	var args [2]string
	copy(args[:], os.Args[1:])
	switch mode, arg := args[0], args[1]; mode {
	case "", "echo":
		echo()
	case "upper":
		write(bytes.ToUpper(read()))
	case "args":
		say(os.Getenv("EDGED_UNIT"))
		say(os.Args[2:]...)
	case "exit":
		status, _ := strconv.Atoi(arg)
		exit(status)
	case "fail-on":
		input := read()
		if bytes.Contains(input, []byte(arg)) {
			exit(1)
		}
		write(input)
	case "sleep":
		d, _ := time.ParseDuration(arg)
		time.Sleep(d)
		echo()
	case "loop":
		for n := 0; ; n++ {
			kept = nil
		}
	case "alloc":
		for n, _ := strconv.Atoi(arg); n == 0 || len(kept) < n; {
			kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
		}
	case "flood":
		for block := make([]byte, 1<<16); ; {
			write(block)
		}
	case "world":
		_, err := os.Stat("/")
		say(strings.Join(os.Environ(), " "), strconv.FormatBool(err == nil),
			strconv.FormatInt(time.Now().Unix(), 10), strconv.FormatUint(rand.Uint64(), 36))
	default:
		exit(64)
	}
}

// Errors are dropped on purpose: the host must notice them for itself.

func echo() { _, _ = io.Copy(os.Stdout, os.Stdin) }

func read() []byte {
	input, _ := io.ReadAll(os.Stdin)
	return input
}

func write(output []byte) { _, _ = os.Stdout.Write(output) }

func say(lines ...string) {
	for _, line := range lines {
		write([]byte(line + "\n"))
	}
}

func exit(status int) {
	_, _ = os.Stderr.WriteString("guest exits\n")
	os.Exit(status)
}
