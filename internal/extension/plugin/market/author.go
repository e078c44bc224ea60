package market

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/extension/plugin"
	"chela/internal/format/jsonc"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

//go:embed scaffold
var scaffold embed.FS

// BuildCommand builds a scaffolded plugin, in its folder.
const BuildCommand = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -ldflags=-s -o plugin.wasm ."

// Scaffold writes a working plugin in Go to a new folder, and names it after that.
func Scaffold(dir string) error {
	name := filepath.Base(dir)
	if err := plugin.CheckName(name); err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	entries, err := scaffold.ReadDir("scaffold")
	for _, entry := range entries {
		text, readErr := scaffold.ReadFile("scaffold/" + entry.Name())
		filled := strings.NewReplacer("PLUGIN_NAME", name, "BUILD_COMMAND", BuildCommand).Replace(string(text))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, strings.TrimSuffix(entry.Name(), ".txt")), []byte(filled), 0o666))
	}
	return err
}

// Publish packs the plugin in dir into the marketplace in folder, which it makes
// if need be, and lists the version there with its checksum.
func (s *Store) Publish(dir, folder string) (hit Hit, err error) {
	if _, inside := workspace.Within(dir, folder); inside {
		return hit, errors.New("the marketplace cannot be inside the plugin's folder")
	}
	err = s.exclusive(func(scratch string) error {
		p, err := plugin.Read(s.Places.Home, dir, plugin.Manifest{})
		if err != nil {
			return err
		}
		if !isFullVersion(p.Version) {
			return fmt.Errorf(`%s needs a "version" such as 1.0.0 in its manifest`, p.Name)
		}
		for _, module := range p.Modules {
			if _, err := os.Stat(filepath.Join(dir, module.File)); err != nil {
				return fmt.Errorf("%s is not built: %w", module.File, err)
			}
		}
		staged := filepath.Join(scratch, "plugin")
		if _, err := unpack(fetched{dir, dir}, "", staged, scratch); err != nil {
			return err
		}
		archive, err := pack(staged, p.Name)
		if err != nil {
			return err
		}
		hit = Hit{Name: p.Name, Version: p.Version, Marketplace: folder, Description: p.Description}
		return addRelease(folder, hit, archive)
	})
	return hit, err
}

// pack gives the same bytes for the same files.
func pack(dir, name string) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, statErr := entry.Info()
		data, readErr := os.ReadFile(filepath.Join(dir, path))
		if err := errors.Join(statErr, readErr); err != nil {
			return err
		}
		mode := int64(0o644)
		if info.Mode()&0o100 != 0 {
			mode = 0o755
		}
		if err := archive.WriteHeader(&tar.Header{Name: name + "/" + path, Size: int64(len(data)), Mode: mode}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	err = errors.Join(err, archive.Close(), compressor.Close())
	return out.Bytes(), err
}

type fields = map[string]json.RawMessage

func raw[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // strings, numbers and valid JSON
	return data
}

// addRelease keeps the index's other fields, which may be another program's.
func addRelease(folder string, hit Hit, archive []byte) error {
	path := filepath.Join(folder, indexName)
	top := fields{"format": raw(indexFormat), "name": raw(filepath.Base(folder))}
	var typed index
	var loose struct{ Plugins []fields }
	text, err := safefile.ReadText(path)
	if err = cmp.Or(err, jsonc.Decode(path, text, &top), jsonc.Decode(path, text, &typed), jsonc.Decode(path, text, &loose), typed.check(path)); err != nil {
		return err
	}
	i := slices.IndexFunc(typed.Plugins, func(l listing) bool { return l.Name == hit.Name })
	if i < 0 {
		i, loose.Plugins = len(loose.Plugins), append(loose.Plugins, fields{"name": raw(hit.Name)})
	} else if slices.ContainsFunc(typed.Plugins[i].releases(), func(r release) bool { return r.Version == hit.Version }) {
		return fmt.Errorf("%s %s is published already; raise the version in its manifest", hit.Name, hit.Version)
	}
	file := "archives/" + hit.Name + "-" + hit.Version + ".tar.gz"
	var versions []fields
	_ = json.Unmarshal(loose.Plugins[i]["versions"], &versions) // absent in a new entry
	versions = append(versions, fields{"version": raw(hit.Version), "source": raw("./" + file), "sha256": raw(workspace.Hash(archive))})
	loose.Plugins[i]["versions"], loose.Plugins[i]["description"] = raw(versions), raw(hit.Description)
	top["plugins"] = raw(loose.Plugins)
	data, err := json.MarshalIndent(top, "", "  ")
	if err != nil {
		return err
	}
	// These files are meant to be served, so they are not private as chela's own are.
	if err := os.MkdirAll(filepath.Join(folder, "archives"), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(folder, file), archive, 0o666); err != nil {
		return err
	}
	if err := safefile.Write(path, append(data, '\n')); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
