package edged_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func hasAnchor(page []byte, anchor string) bool {
	for _, m := range heading.FindAllSubmatch(page, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(m[1])), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryPageIsListedAndItsLinksLeadSomewhere(t *testing.T) {
	pages, err := doublestar.FilepathGlob("docs/**/*.md")
	must(t, err)
	readme, err := os.ReadFile("README.md")
	must(t, err)
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		if page != "README.md" && !strings.Contains(string(readme), "]("+page+") |") {
			t.Errorf("the README's table lacks %s", page)
		}
		text, err := os.ReadFile(page)
		must(t, err)
		for _, m := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			if linked, _ := os.ReadFile(target); err != nil || m[2] != "" && !hasAnchor(linked, m[2]) {
				t.Errorf("%s has a dead link %s", page, m[0])
			}
		}
	}
}
