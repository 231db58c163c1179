package dist

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/dist/disttest"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestOnlyDebian12sLibrariesMayBeNeeded(t *testing.T) {
	for version, want := range map[string]bool{
		"GLIBC_2.2.5": true, "GLIBC_2.4": true, "GLIBC_2.36": true, "GLIBCXX_3.4": true, "GLIBCXX_3.4.30": true, "CXXABI_1.3.13": true, "GCC_3.0": true,
		"GLIBC_2.38": false, "GLIBC_3.0": false, "GLIBCXX_3.4.31": false, "CXXABI_1.3.15": false, "GCC_13.0.0": false, "GLIBC_PRIVATE": false, "OPENSSL_3.0.0": false,
	} {
		if _, err := packagesFor([]string{"libc.so.6"}, []string{version}); (err == nil) != want {
			t.Errorf("%s: %v", version, err)
		}
	}
	if _, err := packagesFor([]string{"libssl.so.3"}, nil); err == nil {
		t.Error("a library with no package was let through")
	}
}

func TestDependenciesAreReadFromTheBinary(t *testing.T) {
	gcc, dir := disttest.Program(t, "gcc"), t.TempDir()
	// A library that calls itself libc, and has a symbol from the future.
	for name, text := range map[string]string{
		"libc.c": "void future(void) {}", "main.c": "void future(void); void _start(void) { future(); }",
		"new.map": "GLIBC_2.38 { global: future; };", "old.map": "GLIBC_2.34 { global: future; };",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	linkedWith := func(versions string) ([]string, error) {
		in := func(name string) string { return filepath.Join(dir, name) }
		host(t, gcc, "-nostdlib", "-shared", "-Wl,-soname,libc.so.6", "-Wl,--version-script,"+in(versions), "-o", in("fake.so"), in("libc.c"))
		host(t, gcc, "-nostdlib", "-o", in("main"), in("main.c"), in("fake.so"))
		return dependencies(in("main"))
	}
	if got, err := linkedWith("old.map"); !slices.Equal(got, []string{libc}) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := linkedWith("new.map"); err == nil || !strings.Contains(err.Error(), "GLIBC_2.38, which Debian 12 lacks") {
		t.Errorf("got %v", err)
	}
}

func TestLaterBuildsAreUpgrades(t *testing.T) {
	dpkg := disttest.Program(t, "dpkg")
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	var earlier string
	for _, h := range []head{
		{hash: "fffffff", date: day(9)},
		{hash: "0000000", date: day(10)},
		{hash: "0000000", date: day(10), dirty: true},
		{tag: "v0.1.0-rc1", tagged: true},
		{tag: "v0.1.0-rc1", hash: "abcdef0", date: day(12)},
		{tag: "v0.1.0", tagged: true},
		{tag: "v0.1.0", tagged: true, dirty: true, hash: "abcdef1", date: day(13)},
		{tag: "v0.10.0", tagged: true},
	} {
		version, err := parseVersion(h.version())
		must(t, err)
		version = debianVersion(version)
		if exec.Command(dpkg, "--compare-versions", earlier, "lt", version).Run() != nil {
			t.Errorf("%s does not come after %s", version, earlier)
		}
		earlier = version
	}
}

func TestWrongOptionsAreRefusedBeforeAnyWork(t *testing.T) {
	output := t.TempDir()
	must(t, os.WriteFile(filepath.Join(output, "thesis.txt"), nil, 0o600))
	for want, change := range map[string]func(*Options){
		"no target \"mips\"": func(o *Options) { o.Targets = []string{"mips"} },
		"is not a version":   func(o *Options) { o.Version = "1.0 -X main.x=y" },
		"not one line":       func(o *Options) { o.Maintainer = "a\nEssential: yes" },
		"holds thesis.txt":   func(*Options) {},
	} {
		opts := Options{Output: output, Version: "1.0.0", Maintainer: "a", Targets: []string{"armv7"}, Log: io.Discard}
		change(&opts)
		if err := Build(t.Context(), opts); err == nil || fault.From(err).Kind != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if entries, _ := os.ReadDir(output); len(entries) != 1 {
		t.Errorf("the output folder now has %v", entries)
	}
}

func TestTheReleaseIsWhole(t *testing.T) {
	t.Parallel()
	check := exec.Command("sha256sum", "--check", "--strict", checksums)
	check.Dir = filepath.Dir(disttest.File(t, checksums))
	if out, err := check.CombinedOutput(); err != nil || strings.Count(string(out), ": OK\n") != 7 {
		t.Errorf("%v\n%s", err, out)
	}
	for _, target := range targets {
		if target.debian == "" {
			continue
		}
		deb, root := disttest.File(t, "_"+target.debian+".deb"), t.TempDir()
		depends := "passwd"
		if target.triplet != "" {
			depends = strings.Join([]string{libc, libgcc, libcxx, depends}, ", ")
		}
		if got := host(t, "dpkg-deb", "--field", deb, "Architecture", "Depends"); got != "Architecture: "+target.debian+"\nDepends: "+depends+"\n" {
			t.Errorf("%s has\n%s", deb, got)
		}
		// So what is tested of a tarball's binary holds for the package's.
		host(t, "dpkg-deb", "--extract", deb, root)
		host(t, "cmp", filepath.Join(root, "usr/bin/edged"), disttest.Binary(t, target.name))
		for shell, path := range map[string]string{"bash": "bash-completion/completions/edged", "zsh": "zsh/vendor-completions/_edged", "fish": "fish/vendor_completions.d/edged.fish"} {
			if host(t, "cat", filepath.Join(root, "usr/share", path)) != host(t, disttest.Binary(t, runtime.GOARCH), "completion", shell) {
				t.Errorf("in %s, %s is not what `edged completion %s` prints", deb, path, shell)
			}
		}
	}
}

func TestBothArchivesHaveTheManual(t *testing.T) {
	testenv.Long(t)
	disttest.Program(t, "dpkg-deb")
	r, err := describe(t.Context(), Options{Version: "1.2.0", Maintainer: "a <a@example.invalid>"})
	must(t, err)
	r.output = t.TempDir()
	r.manPages, err = r.generateManPages(t.Context())
	must(t, err)
	binary, root := filepath.Join(t.TempDir(), "edged"), t.TempDir()
	must(t, os.WriteFile(binary, nil, 0o600))
	must(t, r.tarball(targets[0], binary))
	must(t, r.deb(t.Context(), targets[0], binary, nil, filepath.Join(t.TempDir(), "package")))
	host(t, "tar", "-xzf", filepath.Join(r.output, "edged_1.2.0_linux_amd64.tar.gz"), "--strip-components=1", "-C", root)
	host(t, "dpkg-deb", "--extract", filepath.Join(r.output, "edged_1.2.0_amd64.deb"), root)

	for path, want := range map[string]string{
		"man/man1/edged.1":                               `"edged 1.2.0"`,
		"man/man1/edged-task-run.1":                      "Generated from",
		"usr/share/man/man1/edged-task-run.1.gz":         "skip-existing",
		"docs/reference/commands.md":                     "## query",
		"usr/share/doc/edged/docs/reference/commands.md": "## query",
		"usr/share/doc/edged/README.md":                  "# edged",
	} {
		if text := host(t, "zcat", "--force", filepath.Join(root, path)); !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", path, want)
		}
	}
}
