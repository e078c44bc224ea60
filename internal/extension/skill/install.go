package skill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/config"
	"chela/internal/system/git"
)

const maxInstallBytes = 100 << 20

// An Installer copies skills into, and removes them from, one folder of skills.
type Installer struct {
	// Into is the folder, such as the home's "skills".
	Into string
	Env  config.Env
	// Replace lets a skill take the place of one with its name.
	Replace bool
}

// Install copies every skill in source: an absolute path, or a git URL with an
// optional "#folder". It checks them all before it copies any, and runs nothing of theirs.
func (in Installer) Install(ctx context.Context, source string) (installed []Skill, warnings []string, err error) {
	if err := os.MkdirAll(in.Into, 0o700); err != nil {
		return nil, nil, err
	}
	stage, err := os.MkdirTemp(in.Into, ".installing-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(stage)
	dir, err := in.fetch(ctx, source, filepath.Join(stage, "clone"))
	if err != nil {
		return nil, nil, err
	}
	c, found := Open(Options{}), map[string]Skill{}
	for _, folder := range append([]Folder{{Path: dir}}, productFolders(dir, "skills")...) {
		if len(found) == 0 {
			c.addAll(found, folder, c.scanSkills(folder, folder.Path, 1))
		}
	}
	if len(found) == 0 {
		return nil, nil, errors.New(strings.Join(append(c.warnings, source+" holds no usable "+skillFile), "\n"))
	}
	installed = sorted(found)
	for _, s := range installed {
		if err := in.checkPlace(s); err != nil {
			return nil, nil, err
		}
		skipped, err := copySkill(filepath.Dir(s.Path), filepath.Join(stage, "new", folderName(s)), stage)
		if err != nil {
			return nil, nil, fmt.Errorf("copying %s: %w", s.Name, err)
		}
		c.warnings = append(c.warnings, skipped...)
	}
	for i, s := range installed {
		target, old := filepath.Join(in.Into, folderName(s)), filepath.Join(stage, "old-"+folderName(s))
		if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return installed[:i], c.warnings, err
		}
		if err := os.Rename(filepath.Join(stage, "new", folderName(s)), target); err != nil {
			_ = os.Rename(old, target) // there may have been none
			return installed[:i], c.warnings, err
		}
		installed[i].Path = filepath.Join(target, filepath.Base(s.Path))
	}
	return installed, c.warnings, nil
}

// checkPlace fails if a skill's folder is taken by what may not be replaced.
func (in Installer) checkPlace(s Skill) error {
	target := filepath.Join(in.Into, folderName(s))
	if _, err := os.Lstat(target); err != nil {
		return nil
	}
	for _, found := range Open(Options{}).scanSkills(Folder{}, target, 1) {
		if filepath.Dir(found.path) != target {
			return fmt.Errorf("%s is a folder of other skills; rename it to make room for %s", target, s.Name)
		}
	}
	if !in.Replace {
		return fmt.Errorf("%s is already in %s; --force replaces it", s.Name, in.Into)
	}
	return nil
}

func folderName(s Skill) string { return strings.ReplaceAll(s.Name, ":", "-") }

// IsURL tells a git URL from a path.
func IsURL(source string) bool {
	return strings.Contains(source, "://") || strings.HasPrefix(source, "git@") || filepath.IsAbs(source) && strings.HasSuffix(source, ".git")
}

// fetch returns the folder that holds the source's skills.
func (in Installer) fetch(ctx context.Context, source, scratch string) (string, error) {
	if !IsURL(source) {
		if strings.EqualFold(filepath.Base(source), skillFile) {
			source = filepath.Dir(source)
		}
		_, err := os.Stat(source)
		return source, err
	}
	url, inside, _ := strings.Cut(source, "#")
	args := []string{"clone", "--quiet", "--depth=1", "--config=core.symlinks=false"}
	if repo, rest, ok := strings.Cut(url, "/tree/"); ok && strings.HasPrefix(url, "http") { // a link copied from a browser
		branch, path, _ := strings.Cut(rest, "/")
		url, inside, args = strings.TrimSuffix(repo, "/-"), path, append(args, "--branch="+branch)
	}
	// A skill at the top of a repository is named after it.
	clone := filepath.Join(scratch, cmp.Or(cleanName(strings.TrimSuffix(filepath.Base(url), ".git")), "skill"))
	if _, err := git.Output(git.Command(ctx, in.Env, in.Into, append(args, "--", url, clone)...)); err != nil {
		return "", err
	}
	return filepath.Join(clone, filepath.Clean("/"+inside)), nil
}

// copySkill copies regular files alone: a link could lead anywhere on this machine.
func copySkill(from, to, stage string) (skipped []string, err error) {
	if from, err = filepath.EvalSymlinks(from); err != nil {
		return nil, err
	}
	var total int64
	err = filepath.WalkDir(from, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + strings.TrimPrefix(path, from)
		if d.IsDir() {
			if d.Name() == ".git" || path == stage {
				return filepath.SkipDir
			}
			return os.MkdirAll(target, 0o700)
		}
		if !d.Type().IsRegular() && !strings.EqualFold(d.Name(), skillFile) {
			skipped = append(skipped, fmt.Sprintf("Skipped %s: it is not a regular file.", path))
			return nil
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if total += info.Size(); total > maxInstallBytes {
			return errors.New("it is over 100 MiB")
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, data, 0o600|info.Mode()&0o100)
	})
	return skipped, err
}

// Remove deletes the named skill's folder.
func (in Installer) Remove(name string) error {
	found := map[string]Skill{}
	Open(Options{}).addSkills(found, []Folder{{Path: in.Into}})
	s, ok := found[fold(name)]
	if !ok {
		return fmt.Errorf("%s holds no skill named %q", in.Into, name)
	}
	// Through a linked folder, the files are someone else's: only the link goes.
	dirs := Descent(in.Into, filepath.Dir(s.Path))[1:]
	if i := slices.IndexFunc(dirs, isLink); i >= 0 && i < len(dirs)-1 {
		return fmt.Errorf("%s is inside the link %s; remove it where that leads", s.Name, dirs[i])
	}
	return os.RemoveAll(filepath.Dir(s.Path))
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
