package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"chela/internal/system/safefile"
	"chela/internal/system/spelling"
)

// FileName is the settings file of a home, and of a project's .chela folder.
const FileName = "config.yaml"

// A Layer is a source of settings. A greater one wins.
type Layer int

// The layers; FromHome covers the home's config.yaml and its .env.
const (
	FromDefault Layer = iota
	FromHome
	FromProject
	FromEnvironment
)

// An Origin is where a setting was made.
type Origin struct {
	Layer Layer
	// Path is the file or the variable.
	Path string
	Line int
	// Unset names a variable that the value refers to and the environment lacks.
	Unset string
}

func (o Origin) String() string {
	if o.Line > 0 {
		return o.Path + ":" + strconv.Itoa(o.Line)
	}
	return cmp.Or(o.Path, "default")
}

// Loaded is the settings in force for one caller.
type Loaded struct {
	Config
	// Env is the caller's environment, with the home's .env filling its gaps.
	Env Env
	// DotEnv is the home's .env alone: values to mask, and to keep from commands.
	DotEnv Env
}

// Load layers the defaults, the home, a trusted project and the environment. A
// layer that names another provider or host does not inherit the key from below.
func Load(places Places, env Env, trusted bool) (*Loaded, error) {
	dotEnv, err := readDotEnv(places.Home)
	if err != nil {
		return nil, err
	}
	l := &Loaded{Config: Defaults(), Env: slices.Clip(env), DotEnv: dotEnv}
	l.Origins = map[string]Origin{}
	for _, entry := range dotEnv {
		if name, _, _ := strings.Cut(entry, "="); env.Get(name) == "" {
			l.Env = l.Env.with(entry)
		}
	}
	err = l.addFile(FromHome, places.Home.Path(FileName))
	if err == nil {
		err = l.addVariables(FromHome, dotEnv, " in "+places.Home.Path(dotEnvName))
	}
	if err == nil && trusted && places.Project != "" {
		err = l.addFile(FromProject, filepath.Join(places.Project, FileName))
	}
	if err == nil {
		err = l.addVariables(FromEnvironment, env, "")
	}
	if err == nil {
		err = l.validate()
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Loaded) addFile(layer Layer, path string) error {
	text, err := safefile.ReadText(path)
	if err != nil {
		return ReadError(path, err)
	}
	root, err := parseYAML(path, text)
	if err != nil || root.kind == null {
		return err
	}
	return l.addLayer(func(origins map[string]Origin) error {
		d := decoder{path: path, layer: layer, env: l.Env, origins: origins}
		return d.decode(root, reflect.ValueOf(&l.Config).Elem(), "")
	})
}

func (l *Loaded) addVariables(layer Layer, env Env, place string) error {
	return l.addLayer(func(origins map[string]Origin) error {
		for _, key := range [...]string{"provider", "model", "base_url", "api_key", "context_window"} {
			name := "CHELA_" + strings.ToUpper(key)
			value := strings.TrimSpace(env.Get(name))
			if value == "" {
				continue
			}
			d := decoder{path: name + place, layer: layer, origins: origins, literal: true}
			root := &node{kind: mapping, entries: []entry{{key: key, value: &node{kind: scalar, text: value}}}}
			if err := d.decode(root, reflect.ValueOf(&l.Config).Elem(), ""); err != nil {
				return err
			}
		}
		return nil
	})
}

// addLayer lets decode write over the settings, then drops what must not be inherited.
func (l *Loaded) addLayer(decode func(origins map[string]Origin) error) error {
	below := l.Config
	below.Providers = maps.Clone(l.Providers)
	set := map[string]Origin{}
	if err := decode(set); err != nil {
		return err
	}
	drop := func(key string, forget func()) {
		if _, own := set[key]; !own {
			forget()
			delete(l.Origins, key)
		}
	}
	// Left empty, an address would mean the provider's own host, and the key would go there.
	keepUnset := func(key, address string) string {
		if name := set[key].Unset; name != "" {
			return "${" + name + "}"
		}
		return address
	}

	l.BaseURL = keepUnset("base_url", l.BaseURL)
	switched := below.Provider != "" && !strings.EqualFold(below.Provider, l.Provider)
	if switched {
		drop("model", func() { l.Model = "" })
		drop("base_url", func() { l.BaseURL = "" })
		drop("context_window", func() { l.ContextWindow = 0 })
		drop("max_tokens", func() { l.MaxTokens = 0 })
	}
	if switched || !SameHost(below.BaseURL, l.BaseURL) {
		drop("api_key", func() { l.APIKey = "" })
	}
	for name, p := range l.Providers {
		prefix, old := "providers."+name+".", below.Providers[name]
		p.BaseURL = keepUnset(prefix+"base_url", p.BaseURL)
		if !SameHost(old.BaseURL, p.BaseURL) || p.BaseURL == "" && p.Type != old.Type {
			drop(prefix+"api_key", func() { p.APIKey = "" })
			drop(prefix+"key_command", func() { p.KeyCommand = "" })
			for header := range p.Headers {
				drop(prefix+"headers."+header, func() { delete(p.Headers, header) })
			}
		}
		l.Providers[name] = p
	}
	maps.Copy(l.Origins, set)
	return nil
}

func (c *Config) validate() error {
	fail := func(key, format string, args ...any) error {
		origin := c.Origins[key]
		return &Error{origin.Path, origin.Line, key + ": " + fmt.Sprintf(format, args...)}
	}
	efforts := []string{"low", "medium", "high", "xhigh", "max", "off"}
	if c.ReasoningEffort = strings.ToLower(c.ReasoningEffort); c.ReasoningEffort != "" && !slices.Contains(efforts, c.ReasoningEffort) {
		return fail("reasoning_effort", "%q is no effort; %s", c.ReasoningEffort, spelling.Hint(c.ReasoningEffort, efforts))
	}
	themes := []string{"auto", "dark", "light", "none"}
	c.Theme = strings.ToLower(c.Theme)
	if c.Theme != "" && !slices.Contains(themes, c.Theme) {
		return fail("theme", "%q is no theme; %s", c.Theme, spelling.Hint(c.Theme, themes))
	}
	if key, why := c.Channels.Mistake(); key != "" {
		return fail(key, "%s", why)
	}
	if c.API.Port > 65535 {
		return fail("api.port", "a port is at most 65535")
	}
	for i, m := range c.Models {
		if m.ID == "" {
			return fail("models."+strconv.Itoa(i), "a model needs an id")
		}
	}
	for i, s := range c.Web.Search {
		if !strings.Contains(s.URL, "{search}") {
			return fail("web.search."+strconv.Itoa(i), "the url needs {search} where the query goes")
		}
	}
	return nil
}
