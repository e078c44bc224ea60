package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/extension/trust"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/spelling"
)

func configCommands() []engine.Command {
	return []engine.Command{
		{Name: "config", Args: "[KEY]", Help: "Show the settings in force, with their origins", Data: true, Run: showSettings},
		{Name: "config list", Aliases: []string{"show"}, Only: engine.Shell, Help: "Show every setting", Data: true, Run: showSettings},
		{Name: "config get", Args: "KEY", Help: "Print one setting, or one section", Data: true, Run: getSetting},
		{Name: "config set", Args: "KEY VALUE", Help: "Save a setting, and leave the rest of the file as it is", Only: engine.Shell, Run: saveSetting,
			Flags: []engine.Flag{{Name: "project", Help: "save it in the project's .chela folder"}}},
	}
}

func chosenSettings(call *engine.Call) (*project.Project, []config.Setting, error) {
	p, err := call.Project()
	if err != nil {
		return nil, nil, err
	}
	warnIfUntrusted(call, p)
	settings, err := settingsUnder(p, call.Arg(0))
	return p, settings, err
}

func showSettings(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	p, settings, err := chosenSettings(call)
	if err != nil && p != nil && call.Conversation == nil {
		if near := spelling.Suggest(call.Arg(0), []string{"list", "get", "set"}); near != "" {
			return usage("chela config has no command %q; did you mean %q?", call.Arg(0), near)
		}
	}
	if err != nil {
		return protocol.Reply{}, err
	}
	return withList(settingsTable(p, settings), settings)
}

func getSetting(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	p, settings, err := chosenSettings(call)
	if err != nil {
		return protocol.Reply{}, err
	}
	if len(settings) == 1 && settings[0].Key == call.Arg(0) {
		return withList(settings[0].Value, settings)
	}
	return withList(settingsTable(p, settings), settings)
}

func saveSetting(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	places, err := call.Places()
	if err != nil {
		return protocol.Reply{}, err
	}
	load := func() (*config.Loaded, error) {
		return config.Load(places, call.Caller.Env, trust.Check(places).Trusted)
	}
	path := places.Home.Path(config.FileName)
	if call.On("project") {
		if section, _, _ := strings.Cut(call.Arg(0), "."); strings.EqualFold(section, "channels") {
			return usage("channels count only in the home's settings; leave out --project")
		}
		path = filepath.Join(projectFolder(places), config.FileName)
	}
	before, err := load()
	if err != nil { // this may be the command that mends them
		before = &config.Loaded{Env: call.Caller.Env}
	}
	check := func(saved *config.Config) []config.Mistake { return unusableValues(saved, before.Providers) }
	key := call.Arg(0)
	if err := config.SetTyped(path, key, call.Arg(1), before.Env, check); err != nil {
		return protocol.Reply{}, err
	}
	if call.On("project") {
		return plain("Saved in %s. It takes effect after `chela trust`.", path)
	}
	if after, err := load(); err == nil {
		if origin, set := after.Origins[key]; set && origin.Path != path {
			return plain("Saved in %s. Here, %s overrides it.", path, origin)
		}
	}
	return plain("Saved in %s.", path)
}

// unusableValues finds the values of one file that load, but fail when they are used.
// What is only missing, such as a key, is none of them: the next command may set it.
func unusableValues(saved *config.Config, elsewhere map[string]config.Provider) (mistakes []config.Mistake) {
	add := func(key, format string, args ...any) {
		mistakes = append(mistakes, config.Mistake{Key: key, Why: fmt.Sprintf(format, args...)})
	}
	checkAddress := func(key, address string) {
		if address != "" && saved.Origins[key].Unset == "" && !config.IsWebAddress(address) {
			add(key, "expected an http or https address")
		}
	}
	named := slices.Sorted(maps.Keys(saved.Providers))
	own := slices.AppendSeq(slices.Clone(named), maps.Keys(elsewhere))
	isProvider := func(name string) bool {
		_, isPreset := provider.FindPreset(name)
		return isPreset || slices.ContainsFunc(own, func(other string) bool { return strings.EqualFold(other, name) })
	}
	types := []string{"anthropic", "openai", "gemini", "ollama", "openai-compatible"}

	if name := saved.Provider; name != "" && !isProvider(name) {
		add("provider", "there is no provider %q (to make one, first set providers.%[1]s.base_url); %s", name, spelling.Hint(name, slices.Concat(own, types)))
	}
	checkAddress("base_url", saved.BaseURL)
	for _, name := range named {
		entry := saved.Providers[name]
		if _, isType := provider.FindPreset(entry.Type); entry.Type != "" && !isType {
			add("providers."+name+".type", "%q is no provider type; %s", entry.Type, spelling.Hint(entry.Type, types))
		}
		checkAddress("providers."+name+".base_url", entry.BaseURL)
	}
	if ref := strings.TrimSpace(saved.Memory.Embedding.Model); ref != "" {
		if name, model, _ := strings.Cut(ref, "/"); model == "" || !isProvider(name) {
			add("memory.embedding.model", "expected a provider and a model, such as ollama/all-minilm")
		}
	}
	checkAddress("web.searxng", saved.Web.SearXNG)
	if _, err := saved.Web.PublicAddress(); err != nil {
		add("web.public_url", "%v", err)
	}
	return mistakes
}

// projectFolder is the project's .chela, or where that would be made.
func projectFolder(places config.Places) string {
	return cmp.Or(places.Project, filepath.Join(places.Root, ".chela"))
}

// settingsUnder lists those under a dotted key, or all of them, with every secret masked.
func settingsUnder(p *project.Project, key string) ([]config.Setting, error) {
	under := func(other string) bool { return key == "" || strings.HasPrefix(other+".", key+".") }
	var settings []config.Setting
	for _, s := range p.Settings.Settings() {
		if s.Value = p.Masker.Mask(s.Value); under(s.Key) {
			settings = append(settings, s)
		}
	}
	known := config.Keys()
	if len(settings) > 0 || slices.ContainsFunc(known, func(k string) bool { return under(strings.ReplaceAll(k, "[]", "")) }) {
		return settings, nil
	}
	for _, k := range known {
		if dot := strings.LastIndexByte(k, '.'); dot > 0 {
			known = append(known, strings.TrimSuffix(k[:dot], "[]"))
		}
	}
	if near := spelling.Suggest(key, known); near != "" {
		return nil, protocol.Errorf(protocol.Invalid, "there is no setting %q; did you mean %q?", key, near)
	}
	return nil, protocol.Errorf(protocol.Invalid, "there is no setting %q; `chela config` lists them", key)
}

// settingsTable shows settings under the folders that they hold in.
func settingsTable(p *project.Project, settings []config.Setting) string {
	var rows [][]string
	for _, s := range settings {
		if s.Value == "" {
			s.Value = "-"
		}
		rows = append(rows, []string{s.Key, s.Value, s.Origin})
	}
	return Table([][]string{{"Home", string(p.Places.Home)}, {"Workspace", p.Places.Workspace}}) + "\n\n" + Table(rows)
}
