package testbed

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/source/tablespec"
)

// maxEmbedded is under the kernel's limit on one environment variable.
const maxEmbedded = 120 << 10

//go:embed compose.yaml.tmpl
var composeText string

var composeTemplate = template.Must(template.New("compose").Funcs(template.FuncMap{"text": yamlText, "lines": yamlBlock}).Parse(composeText))

type composeNode struct {
	Name, Address, CPUs, Memory string
	Mounts                      []mount
}

type mount struct{ Source, Target string }

// ComposeFile returns a Compose file that runs the topology with an image from
// `edged testbed image`. The file is to be kept in dir: it names the data under
// dir by relative paths, and needs no other file.
func (t Topology) ComposeFile(dir, image string) ([]byte, error) {
	if m := t.check(); m != nil {
		return nil, m.err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var embedded []byte
	nodes := make([]composeNode, len(t.Nodes))
	for i, n := range t.Nodes {
		nodes[i] = composeNode{Name: n.Name, Address: shaper.Addr(i).String(), Memory: composeSize(n.Memory)}
		if n.CPUs > 0 {
			nodes[i].CPUs = shaper.Decimal(n.CPUs)
		}
		tree, err := t.settings(n, func(table tablespec.Table) (string, error) { return nodes[i].mount(table, dir) })
		if err != nil {
			return nil, err
		}
		tree["level"] = n.Level
		if len(n.Tags) > 0 {
			tree["tags"] = n.Tags
		}
		text, err := encode(map[string]any{"nodes": map[string]any{n.Name: tree}})
		if err != nil {
			return nil, err
		}
		embedded = append(append(embedded, bytes.TrimPrefix(text, []byte("[nodes]\n"))...), '\n')
	}
	embedded = t.appendLinks(embedded)
	if len(embedded) > maxEmbedded {
		return nil, fault.New(fault.Invalid, "the topology takes %d KiB in a Compose file", len(embedded)>>10).
			Fix("Keep it under %d KiB, as by using default_link, or use the namespaces back end.", maxEmbedded>>10)
	}
	var file bytes.Buffer
	err = composeTemplate.Execute(&file, map[string]any{
		"Image": image, "Nodes": nodes, "Links": t.linksService(), "NodesDir": docker.NodesDir,
		"Variable": docker.TopologyVariable, "Topology": string(embedded),
	})
	return file.Bytes(), err
}

// composeSize is empty for no cap.
func composeSize(bytes int64) string {
	switch {
	case bytes == 0:
		return ""
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%dm", bytes>>20)
	}
	return strconv.FormatInt(bytes, 10)
}

// linksService names the shaper's service, apart from every node's.
func (t Topology) linksService() string {
	name := "links"
	for t.index(name) >= 0 {
		name += "-shaper"
	}
	return name
}

// mount gives the node the folder of a table's files, and returns their pattern there.
func (n *composeNode) mount(table tablespec.Table, dir string) (string, error) {
	source, pattern := doublestar.SplitPattern(table.Path)
	// Docker would make the folder, as root, or fail with less to say.
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return "", fault.New(fault.Invalid, "table %s of %s is in %s, which is not a folder", table.Name, n.Name, source).Fix("Correct the table's path.")
	}
	if strings.Contains(source, ":") {
		return "", fault.New(fault.Invalid, "Compose cannot mount %s, which has a colon", source).Fix("Rename the folder, or use another back end.")
	}
	if inside, err := filepath.Rel(dir, source); err == nil && filepath.IsLocal(inside) {
		source = "./" + strings.TrimSuffix(inside, ".")
	}
	target := table.Name
	if pki.CheckName(target) != nil {
		target = "_" + strconv.Itoa(len(n.Mounts))
	}
	target = path.Join("/data", target)
	n.Mounts = append(n.Mounts, mount{source, target})
	return target + "/" + pattern, nil
}

func (t Topology) appendLinks(text []byte) []byte {
	shape := func(s Shape) string {
		delay, rate, loss := shaper.Shape(s).Text()
		return fmt.Sprintf("delay = %q, rate = %q, loss = %q", delay, rate, loss)
	}
	text = fmt.Appendf(text, "[default_link]\n%s\n\n[links]\n", strings.ReplaceAll(shape(t.Default), ", ", "\n"))
	for _, l := range t.Links {
		text = fmt.Appendf(text, "%s = { %s }\n", keyText([]string{l.A, l.B}), shape(l.Shape))
	}
	return text
}

var (
	plainWord = regexp.MustCompile(`^(\./|/|[a-z])[a-z0-9/_.-]*(:[a-z0-9/_.-]+)*$`)
	yamlWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// yamlText joins the parts into one value that neither YAML nor Compose's
// variables read as anything but text.
func yamlText(parts ...string) string {
	text := strings.Join(parts, "")
	if plainWord.MatchString(text) && !slices.Contains(yamlWords, text) {
		return text
	}
	return strconv.QuoteToASCII(strings.ReplaceAll(text, "$", "$$"))
}

// yamlBlock is like yamlText for lines, which stay lines if they are plain ASCII.
func yamlBlock(indent int, text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
		return yamlText(text)
	}
	block := "|"
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		block += "\n"
		if line != "" {
			block += strings.Repeat(" ", indent) + strings.ReplaceAll(line, "$", "$$")
		}
	}
	return block
}
