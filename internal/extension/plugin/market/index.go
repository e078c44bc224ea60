// Package market installs, updates and removes plugins, and reads and writes
// the marketplaces that list them.
package market

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/extension/plugin"
	"chela/internal/format/jsonc"
	"chela/internal/system/config"
)

const (
	indexName   = "marketplace.json"
	indexFormat = 1
)

// An index is marketplace.json, in chela's form or in Claude Code's.
type index struct {
	Format   int    `json:"format,omitzero"`
	Name     string `json:"name"`
	Metadata struct {
		PluginRoot string `json:"pluginRoot,omitzero"`
	} `json:"metadata,omitzero"`
	Plugins []listing `json:"plugins"`
}

// A listing has Versions, or else the one Source that Claude Code's form has.
type listing struct {
	plugin.Manifest
	Keywords []string  `json:"keywords,omitzero"`
	Source   source    `json:"source,omitzero"`
	SHA256   string    `json:"sha256,omitzero"`
	Versions []release `json:"versions,omitzero"`
}

type release struct {
	Version string `json:"version"`
	Source  source `json:"source"`
	// SHA256 is that of the archive or, for a folder, of its files (see treeCopy).
	SHA256 string `json:"sha256,omitzero"`
}

// A source is a path or URL, or one of Claude Code's objects.
type source struct {
	Location string `json:"-"`

	Kind     string `json:"source"`
	Repo     string `json:"repo"`
	URL      string `json:"url"`
	Path     string `json:"path"`
	Ref      string `json:"ref"`
	Commit   string `json:"sha"`
	Package  string `json:"package"`
	Version  string `json:"version"`
	Registry string `json:"registry"`
	SHA256   string `json:"sha256"`
}

func (s *source) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.Location)
	}
	type fields source
	return json.Unmarshal(data, (*fields)(s))
}

func readIndex(dir string) (index, error) {
	var idx index
	for _, path := range []string{filepath.Join(dir, indexName), filepath.Join(dir, ".claude-plugin", indexName)} {
		if found, err := jsonc.Read(path, &idx); found {
			return idx, errors.Join(err, idx.check(path))
		}
	}
	return idx, fmt.Errorf("%s has no %s", dir, indexName)
}

func (idx index) check(path string) error {
	if idx.Format > indexFormat {
		return &config.Error{Path: path, Message: fmt.Sprintf("format %d is from a newer chela", idx.Format)}
	}
	return nil
}

func (l listing) releases() []release {
	if len(l.Versions) > 0 {
		return l.Versions
	}
	return []release{{Version: l.Version, Source: l.Source, SHA256: l.SHA256}}
}

// best picks the newest release in a range. Without a range, a pre-release counts only if there is nothing else.
func (l listing) best(within string) (release, error) {
	all := l.releases()
	if within == "" && len(all) == 1 {
		return all[0], nil
	}
	limit, ok := parseRange(cmp.Or(within, "*"))
	if !ok {
		return release{}, fmt.Errorf("%q is no version range; write 1.2.3, ^1.2 or >=1 <3", within)
	}
	all = slices.SortedStableFunc(slices.Values(all), func(a, b release) int { return compareVersions(b.Version, a.Version) })
	var offered []string
	for _, r := range all {
		if limit.holds(r.Version) {
			return r, nil
		}
		offered = append(offered, r.Version)
	}
	if within == "" {
		return all[0], nil
	}
	return release{}, fmt.Errorf("no version of %s matches %s; there is: %s", l.Name, within, strings.Join(offered, ", "))
}
