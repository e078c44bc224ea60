package outgoing

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/git-pkgs/gitignore"

	"chela/internal/safety/policy/script"
	"chela/internal/safety/unfold"
	"chela/internal/system/workspace"
)

func publishes(part *script.Part) bool {
	switch part.Program() {
	case "npm", "pnpm", "yarn", "bun", "deno", "jsr", "lerna", "cargo", "poetry", "uv", "hatch", "flit", "pdm", "dart", "flutter", "vsce", "gradle", "gradlew":
		return hasVerb(part, "publish")
	case "gem", "docker", "podman", "helm":
		return hasVerb(part, "push --push")
	case "twine":
		return hasVerb(part, "upload")
	case "mvn", "mvnw", "netlify", "firebase", "wrangler", "fly", "flyctl", "vercel":
		return hasVerb(part, "deploy --prod")
	case "gh":
		return hasVerb(part, "gist release") && hasVerb(part, "create upload")
	}
	return false
}

// publish looks at the files that the command names, or else at its folder. Each
// packer has rules of its own, so this errs towards naming a file.
func (s *survey) publish(ctx context.Context, part *script.Part, dir string) {
	if part.Program() != "gh" {
		s.walk(ctx, dir, s.leftOut(ctx, part.Program(), dir))
		return
	}
	for _, arg := range part.Args() {
		pattern := script.Locate(arg, []string{dir})[0]
		matches, _ := filepath.Glob(filepath.Clean(pattern)) // a broken pattern matches nothing
		for _, match := range matches {
			s.inspectFile(match)
		}
	}
}

// leftOut returns a test for the paths in dir that a program does not pack.
func (s *survey) leftOut(ctx context.Context, program, dir string) skipFunc {
	switch program {
	case "docker", "podman":
		rules := strings.Split(unfold.Read(dir, ".dockerignore"), "\n")
		return filesBelow(dir, func(rel string) bool { return isListed(rules, rel) })
	case "npm", "pnpm", "yarn", "bun", "lerna":
		if rules := s.packageFiles(dir); rules != nil {
			return filesBelow(dir, func(rel string) bool { return !isListed(rules, rel) })
		}
		if _, err := os.Stat(filepath.Join(dir, ".npmignore")); err == nil {
			matcher := gitignore.New("")
			matcher.AddPatterns([]byte(unfold.Read(dir, ".npmignore")), "")
			return filesBelow(dir, matcher.Match)
		}
	}
	// The others leave out what git ignores, but take built files in any case.
	ignored := map[string]bool{}
	for _, rel := range s.list(ctx, dir, "ls-files", "-z", "--others", "--ignored", "--exclude-per-directory=.gitignore", "--directory") {
		if !slices.Contains([]string{"dist/", "build/", "out/", "lib/"}, rel) {
			ignored[filepath.Join(dir, rel)] = true
		}
	}
	return func(path string, _ bool) bool { return ignored[path] }
}

// filesBelow skips no folder, since a later rule may take one of its files back in.
func filesBelow(dir string, skip func(rel string) bool) skipFunc {
	return func(path string, isDir bool) bool {
		rel, _ := workspace.Within(dir, path)
		return !isDir && skip(rel)
	}
}

// packageFiles returns rules for all that a package's "files" takes in, or nil if it has no such list.
func (s *survey) packageFiles(dir string) []string {
	var manifest struct {
		Files []string
		Main  string
	}
	_ = json.Unmarshal([]byte(unfold.Read(dir, "package.json")), &manifest) // without one, nothing is published
	if len(manifest.Files) == 0 {
		return nil
	}
	var rules []string
	for _, rule := range manifest.Files {
		if !strings.Contains(strings.TrimSuffix(rule, "/"), "/") && !strings.HasPrefix(rule, "!") {
			rule = "**/" + rule // some packers take a bare name at any depth
		}
		rules = append(rules, rule)
	}
	return append(rules, "package.json", "README*", manifest.Main)
}

// isListed lets the last rule decide that matches a file or a folder above it. One that starts with ! says no.
func isListed(rules []string, rel string) bool {
	for _, rule := range slices.Backward(rules) {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(rule), "!")
		if pattern == "" || strings.HasPrefix(pattern, "#") {
			continue
		}
		if matches, _ := doublestar.Match(path.Join("/", pattern, "**"), "/"+rel); matches {
			return !negated
		}
	}
	return false
}
