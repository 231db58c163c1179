package main

import "testing"

func TestTheVersionFlagIsTheCommand(t *testing.T) {
	if flag, command := edged(t, "--version").ok(), edged(t, "version").ok(); flag != command {
		t.Errorf("--version prints %q, and version %q", flag, command)
	}
}
