package secret

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/joho/godotenv"

	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// MaxFile is the largest file that values are learnt from. Shapes are masked in any.
const MaxFile = 16 << 20

// A fileKind says how a file that usually holds secrets is written.
type fileKind byte

const (
	ordinaryFile fileKind = iota
	// envFile has NAME=value lines.
	envFile
	// settingsFile is JSON, YAML, TOML, INI, HCL or the like.
	settingsFile
	// keyFile is a private key, or one bare token.
	keyFile
	// keyStore is binary.
	keyStore
	netrcFile
	pgpassFile
)

// IsFile reports whether files of this name usually hold secrets. It looks at the name alone.
func IsFile(path string) bool { return kindOfFile(path) != ordinaryFile }

func kindOfFile(path string) fileKind {
	name := strings.ToLower(filepath.Base(path))
	kind := kindOfFileName(name)
	if kind == ordinaryFile {
		// A copy holds the same.
		for _, copied := range [...]string{".bak", ".backup", ".old", ".orig", ".local", "~"} {
			if original, ok := strings.CutSuffix(name, copied); ok {
				kind = kindOfFileName(original)
			}
		}
	}
	if kind == ordinaryFile || IsSample(name) {
		return ordinaryFile
	}
	return kind
}

// IsSample reports whether a name such as .env.example or .env.d.ts is that of
// a template for a secret file, or of code about one.
func IsSample(name string) bool {
	name = strings.ToLower(name)
	for word := range strings.SplitSeq(name, ".") {
		switch word {
		case "example", "sample", "template", "dist", "defaults", "schema", "tpl", "tmpl":
			return true
		}
	}
	switch filepath.Ext(name) {
	case ".ts", ".mts", ".cts", ".tsx", ".go", ".rs", ".java", ".md":
		return true
	}
	return false
}

func kindOfFileName(name string) fileKind {
	switch name {
	case ".envrc", ".flaskenv", ".secrets", "env.list":
		return envFile
	case ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".git-credentials", ".my.cnf", ".s3cfg", ".boto", ".dockercfg", ".dockerconfigjson", ".terraformrc",
		".sentryclirc", "credentials", "kubeconfig", "auth.json", "local.settings.json", "database.yml", "wp-config.php", "rclone.conf", "pip.conf",
		"gradle.properties", "local.properties", "key.properties", "keystore.properties", "sentry.properties", "settings.xml", "nuget.config", "key.json", "token.json":
		return settingsFile
	case "deploy_key", ".vault-token", ".vault_pass", ".vault_pass.txt", ".vault-pass", ".vault_password", ".token":
		return keyFile
	case ".netrc", "_netrc":
		return netrcFile
	case ".pgpass", "pgpass.conf", ".htpasswd":
		return pgpassFile
	}
	if strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_") || strings.HasPrefix(name, ".dev.vars") {
		return envFile
	}
	switch filepath.Ext(name) {
	case "":
		for _, algorithm := range [...]string{"_rsa", "_dsa", "_ecdsa", "_ed25519"} {
			if strings.Contains(name, algorithm) { // as in id_rsa and github_ed25519
				return keyFile
			}
		}
	case ".env":
		return envFile
	case ".tfvars", ".tfstate", ".kubeconfig", ".secrets":
		return settingsFile
	case ".pem", ".key", ".p8", ".ppk", ".secret", ".token":
		return keyFile
	case ".p12", ".pfx", ".jks", ".keystore":
		return keyStore
	case ".json", ".yml", ".yaml", ".toml", ".ini", ".properties":
		for _, part := range [...]string{"secret", "credential", "service-account", "service_account", "serviceaccount", "adminsdk", ".tfvars.", "appsettings"} {
			if strings.Contains(name, part) {
				return settingsFile
			}
		}
		if strings.HasPrefix(name, "application") && !strings.HasSuffix(name, ".json") {
			return settingsFile
		}
	}
	return ordinaryFile
}

// AddFile learns the secrets of a file whose name IsFile accepts, unless it is as it was last time.
func (m *Masker) AddFile(path string) {
	_ = m.addFile(path, kindOfFile(path)) // what chela cannot read, its tools cannot print
}

// AddAnyFile is AddFile for a file that is about to be shown. Under any name it
// may be a private key, whose lines have no shape once their header is out of sight.
func (m *Masker) AddAnyFile(path string) {
	const mostKeyFile = 16 << 10
	kind := kindOfFile(path)
	if kind != ordinaryFile {
		_ = m.addFile(path, kind)
		return
	}
	data, _ := workspace.ReadFile(path, mostKeyFile)
	if bytes.HasPrefix(data, []byte(keyHeader)) {
		m.addText(path, string(data), keyFile)
	}
}

// AddContent is AddFile for content that is not on the disk under that name.
func (m *Masker) AddContent(path string, data []byte) {
	if m != nil {
		m.addText(path, safefile.Text(data), kindOfFile(path))
	}
}

// AddEnvFile is AddEnv for a file of any name. A bad line does not hide the others.
func (m *Masker) AddEnvFile(path string) error { return m.addFile(path, envFile) }

// FileHoldsSecrets reports whether a file has a secret's name and also a secret, unlike a certificate or most .npmrc files.
func FileHoldsSecrets(name, text string) bool {
	kind := kindOfFile(name)
	m := NewMasker(nil)
	m.addText(name, text, kind)
	return kind == keyStore || len(m.values) > 0
}

func (m *Masker) addFile(path string, kind fileKind) error {
	if m == nil || kind == ordinaryFile || kind == keyStore {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxFile {
		return nil // password managers put a pipe here, which would never end
	}
	m.mu.Lock()
	old := m.files[path]
	m.mu.Unlock()
	if workspace.Unchanged(old, info) {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	m.addText(path, safefile.Text(data), kind)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = info
	return nil
}

func (m *Masker) addText(path, text string, kind fileKind) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	switch kind {
	case ordinaryFile, keyStore:
		return
	case envFile:
		m.addEnvText(text)
	case settingsFile:
		m.addSettings(text)
		if strings.HasPrefix(strings.ToLower(filepath.Base(path)), "secrets.") {
			m.addRandomValues(text)
		}
	case keyFile:
		m.addKey(path, text)
	case netrcFile:
		words := strings.Fields(text)
		for i := 1; i < len(words); i++ {
			if words[i-1] == "password" {
				m.add("password", strings.Trim(words[i], `"`))
			}
		}
	case pgpassFile:
		for line := range strings.Lines(text) {
			if last := strings.LastIndexByte(line, ':'); last >= 0 && line[0] != '#' {
				m.add("password", line[last+1:])
			}
		}
	}
	// What has a shape here may be printed without it: a key's lines without their header, or a password without its URL.
	s := search{text: text}
	s.findShapes()
	for _, found := range s.spans {
		value := text[found.start:found.end]
		if found.name != privateKey {
			m.add(found.name, value)
		} else if len(value) >= 16 {
			m.store(value, known{privateKey, verbatim})
		}
	}
}

func (m *Masker) addEnvText(text string) {
	parsed, _ := godotenv.Unmarshal(text + "\n")
	for _, name := range slices.Sorted(maps.Keys(parsed)) {
		m.addVariable(name, parsed[name], fromEnvFile)
	}
	// Each value also as it is written, which is what printing the file shows.
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimLeft(line, "# \t"), "=")
		name = strings.TrimSpace(strings.TrimPrefix(name, "export "))
		value, _, _ = strings.Cut(value, " #")
		if isName(name) {
			m.addVariable(name, strings.Trim(strings.TrimSpace(value), `"'`), fromEnvFile)
		}
	}
}

// addKey learns a file that is one token, such as Rails' master.key, and the private part of a PuTTY key.
func (m *Masker) addKey(path, text string) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "\n") && len(text) <= maxValue && !strings.Contains(text, " ") {
		m.add(label(filepath.Base(path)), text)
	}
	_, private, _ := strings.Cut(text, "\nPrivate-Lines:")
	for line := range strings.FieldsSeq(private) {
		if len(line) >= 16 {
			m.store(line, known{privateKey, verbatim})
		}
	}
}

// addSettings reads JSON as such, and any other syntax as names with values.
func (m *Masker) addSettings(text string) {
	var tree any
	if json.Unmarshal([]byte(text), &tree) == nil {
		m.addJSON("", tree)
		return
	}
	for line := range strings.Lines(text) {
		if strings.Contains(line, "define(") { // PHP: define('DB_PASSWORD', 'abc')
			line = strings.Replace(line, ",", "=", 1)
		}
		for i := 0; i < len(line); i++ {
			if !isOneOf(line[i], "=:>") {
				continue
			}
			a := nameBefore(line, i)
			if a.name == "" || !a.findValue(line, i) {
				continue
			}
			written := settingValue(line, a)
			m.addSetting(a.name, written)
			if unquoted, err := strconv.Unquote(`"` + written + `"`); err == nil && unquoted != written {
				m.addSetting(a.name, unquoted)
			}
		}
	}
}

// addRandomValues learns a file such as secrets.toml, whose names need not say that they are secret.
func (m *Masker) addRandomValues(text string) {
	for line := range strings.Lines(text) {
		separator := strings.IndexAny(line, "=:")
		if separator < 0 {
			continue
		}
		a := nameBefore(line, separator)
		if a.name == "" || !a.findValue(line, separator) {
			continue
		}
		value := settingValue(line, a)
		if len(value) >= 16 && looksRandom(value) && !strings.ContainsAny(value, " :") {
			m.add(label(a.name), value)
		}
	}
}

// settingValue reads up to the closing quote or, without one, to a comment or a closing tag.
func settingValue(line string, a assignment) string {
	rest := line[a.valueStart:min(len(line), a.valueStart+maxValue)]
	if a.quote == 0 {
		rest, _, _ = strings.Cut(rest, " #")
		rest, _, _ = strings.Cut(rest, "</")
		if byteAt(line, a.nameStart-1) == '{' { // a default, as in ${DB_PASSWORD:abc}
			rest, _, _ = strings.Cut(rest, "}")
		}
		return strings.TrimSpace(rest)
	}
	for i := 0; i < len(rest); i++ {
		if rest[i] == a.quote {
			return rest[:i]
		}
		if rest[i] == '\\' {
			i++
		}
	}
	return ""
}

// addSetting is stricter than addVariable: settings have keys of every sort, and sentences about passwords.
func (m *Masker) addSetting(name, value string) {
	if password := urlPassword(value); password != "" {
		m.addURLPassword(label(name), password)
		return
	}
	isSentence := strings.Count(value, " ") >= 2 && !mixesLettersAndDigits(value)
	if isSentence || strings.HasPrefix(value, "<") {
		return
	}
	if kindOfName(name) >= tokenName || holdsSecret(name) && looksRandom(value) && !strings.Contains(value, " ") {
		m.add(label(name), value)
	}
	if namesPublicWord(name) {
		m.AddPublic(value)
	}
}

func (m *Masker) addJSON(name string, node any) {
	switch node := node.(type) {
	case string:
		m.addSetting(name, node)
	case []any:
		for _, item := range node {
			m.addJSON(name, item)
		}
	case map[string]any:
		// Terraform marks its secret outputs, and keeps a made-up password under "result".
		if value, ok := node["value"].(string); ok && node["sensitive"] == true {
			m.add(label(name), value)
			return
		}
		if value, ok := node["result"].(string); ok && node["min_special"] != nil && node["bcrypt_hash"] != nil {
			m.add("password", value)
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if key == "value" {
				m.addJSON(name, node[key])
			} else {
				m.addJSON(key, node[key])
			}
		}
	}
}
