package mqtt

import (
	"slices"
	"strings"
	"testing"
)

func TestAFilterMatchesAsTheProtocolSays(t *testing.T) {
	topics := strings.Fields("a A a/ /a a/b a/b/c a//c b/b $SYS/a")
	for filter, want := range map[string]string{
		"a":            "a",
		"#":            "a A a/ /a a/b a/b/c a//c b/b",
		"+":            "a A",
		"a/#":          "a a/ a/b a/b/c a//c",
		"a/+":          "a/ a/b",
		"+/+":          "a/ /a a/b b/b",
		"+/a":          "/a",
		"a/+/c":        "a/b/c a//c",
		"a/+/#":        "a/ a/b a/b/c a//c",
		"$SYS/#":       "$SYS/a",
		"$share/g/+/b": "a/b b/b",
		"$queue/a/b":   "a/b",
	} {
		got := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !matches(filter, topic) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %s", filter, got, want)
		}
	}
}
