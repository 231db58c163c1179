package dist

import (
	"context"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

var versionForm = regexp.MustCompile(`^v?(\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?(\+[0-9A-Za-z.]+)?)$`)

// parseVersion drops any leading v.
func parseVersion(text string) (string, error) {
	match := versionForm.FindStringSubmatch(text)
	if match == nil {
		return "", fault.New(fault.Invalid, "%q is not a version", text).Fix("Give one such as 1.2.0 or 1.2.0-rc1 with --version.")
	}
	return match[1], nil
}

// debianVersion makes a release candidate sort before its release.
func debianVersion(version string) string { return strings.ReplaceAll(version, "-", "~") }

// head is the commit that is checked out.
type head struct {
	hash string
	date time.Time
	// tag is the nearest version at or before it, if there is one.
	tag           string
	tagged, dirty bool
}

func readHead(ctx context.Context, source string) (h head, err error) {
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = source
		return run(cmd)
	}
	commit, err := git("log", "-1", "--format=%h %ct")
	if err != nil {
		return h, err
	}
	hash, date, _ := strings.Cut(commit, " ")
	seconds, err := strconv.ParseInt(date, 10, 64)
	if err != nil {
		return h, err
	}
	// Each fails only where there is no such tag.
	tag, _ := git("describe", "--tags", "--match", "v[0-9]*", "--abbrev=0")
	exact, _ := git("describe", "--tags", "--match", "v[0-9]*", "--exact-match")
	changes, err := git("status", "--porcelain")
	return head{hash: hash, date: time.Unix(seconds, 0), tag: tag, tagged: exact != "", dirty: changes != ""}, err
}

// version is the tag, or one that apt sorts after it and after earlier commits.
func (h head) version() string {
	if h.tagged && !h.dirty {
		return h.tag
	}
	version := h.tag
	if version == "" {
		version = "0.0.0"
	}
	version += "+" + h.date.UTC().Format("20060102150405") + "." + h.hash
	if h.dirty {
		version += ".dirty"
	}
	return version
}
