package reference

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// generatedNote is a comment in roff. Cobra says so too, where a reader sees it.
const generatedNote = `.\" Generated from the command's help. DO NOT EDIT.` + "\n"

// WriteManPages writes a page for each command to dir, such as edged-task-run.1. They are dated
// by $SOURCE_DATE_EPOCH, if it is set. It rewrites the commands' texts, so root is of no more use.
func WriteManPages(root *cobra.Command, dir, version string) error {
	for _, cmd := range documented(root) {
		cmd.Long = markdownOf(cmd)
		var page bytes.Buffer
		page.WriteString(generatedNote)
		header := &doc.GenManHeader{Section: "1", Source: root.Name() + " " + version, Manual: root.Name() + " manual"}
		if err := doc.GenMan(cmd, header, &page); err != nil {
			return err
		}
		name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
		if err := os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
