package script

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// EndsInBackground holds for "make test &", whose status says only that it was started.
func EndsInBackground(command string) bool {
	file, err := syntax.NewParser().Parse(depthLimitedReader{strings.NewReader(command)}, "")
	return err == nil && len(file.Stmts) > 0 && file.Stmts[len(file.Stmts)-1].Background
}
