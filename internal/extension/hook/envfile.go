package hook

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

// Variables are those that SessionStart hooks have left for the conversation's commands.
func (r *Runner) Variables() config.Env {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.variables)
}

// withEnvFile runs a hook with a CLAUDE_ENV_FILE, and keeps the variables that it exports there.
func (r *Runner) withEnvFile(h *Hook, run func(*Hook)) (notices []string) {
	dir, err := os.MkdirTemp("", "chela-hook")
	if err != nil {
		run(h)
		return nil
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "env")
	withFile := *h
	withFile.Vars = append(slices.Clip(h.Vars), "CLAUDE_ENV_FILE="+path)
	run(&withFile)

	text, _ := workspace.ReadFile(path, 1<<20) // most hooks write none
	r.mu.Lock()
	defer r.mu.Unlock()
	exported, err := readExports(text, slices.Concat(r.session.Env, r.variables))
	r.session.Masker.AddVariables(exported)
	r.variables = append(r.variables, exported...)
	if err != nil {
		notices = append(notices, fmt.Sprintf("A part of CLAUDE_ENV_FILE from a hook in %s was passed over: %v", h.Source, err))
	}
	return notices
}

// readExports takes the assignments of a shell script. It runs nothing, so any other line is an error.
func readExports(text []byte, env config.Env) (exported config.Env, err error) {
	file, err := syntax.NewParser().Parse(bytes.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	lookup := &expand.Config{Env: expand.FuncEnviron(func(name string) string { return slices.Concat(env, exported).Get(name) })}
	for _, stmt := range file.Stmts {
		assignments, ok := assignmentsOf(stmt)
		if !ok {
			err = errors.Join(err, fmt.Errorf("line %d is not a plain export", stmt.Pos().Line()))
		}
		for _, a := range assignments {
			if a.Name == nil || a.Naked {
				continue
			}
			value, expandErr := expand.Literal(lookup, a.Value)
			if expandErr != nil {
				err = errors.Join(err, expandErr)
				continue
			}
			exported = append(exported, a.Name.Value+"="+value)
		}
	}
	return exported, err
}

func assignmentsOf(stmt *syntax.Stmt) ([]*syntax.Assign, bool) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		return cmd.Args, true
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return cmd.Assigns, true
		}
	}
	return nil, false
}
