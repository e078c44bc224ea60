package secret

import (
	"net/url"
	"strings"

	"chela/internal/system/config"
)

// A reach says where a known value is masked. The more it resembles ordinary text, the fewer the places.
type reach byte

const (
	// besideName is for a plain word or number, which is also masked as the password of a URL.
	besideName reach = iota
	// outsidePaths is for a few joined words, which may be a folder's name too.
	outsidePaths
	anywhere
	// verbatim is anywhere, for a line of a key, which needs no other spelling.
	verbatim
)

// A known is what was learnt about a value.
type known struct {
	name  string
	reach reach
}

// nameAt returns the name for the mask of a value at one place, or "" if it is left alone there.
func (k known) nameAt(text string, start, end int) string {
	next := byteAt(text, end)
	inURL := byteAt(text, start-1) == ':' && next == '@'
	if k.reach >= anywhere || k.reach == outsidePaths && next != '/' || inURL {
		return k.name
	}
	before := strings.TrimRight(text[max(0, start-lookBack/2):start], " \t=:>-\"'\\")
	name := before[nameStart(before, len(before)):]
	inLongerWord := isWordByte(next) || strings.HasSuffix(text[:start], name) || strings.HasSuffix(text[:start], name+"-")
	if !inLongerWord && (strings.EqualFold(name, k.name) || kindOfName(name) >= tokenName) {
		return name
	}
	return ""
}

// A source is where a variable was read, which says how likely it is to be secret.
type source byte

const (
	fromEnvironment source = iota
	// fromEnvFile holds little but secrets, so a random value is one under any name.
	fromEnvFile
)

// Add makes values known.
func (m *Masker) Add(values ...string) {
	for _, value := range values {
		m.add(unnamed, value)
	}
}

// AddVariables makes the secret variables of an environment known.
func (m *Masker) AddVariables(env config.Env) { m.addVariables(env, fromEnvironment) }

// AddEnv makes the entries of a .env file known: all but plain settings such as a port.
func (m *Masker) AddEnv(env config.Env) { m.addVariables(env, fromEnvFile) }

func (m *Masker) addVariables(env config.Env, from source) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		m.addVariable(name, value, from)
	}
}

// AddInserted makes known the secrets that a program has put into a text, going by their shape.
func (m *Masker) AddInserted(before, after string) {
	for _, found := range m.search(after, true).spans {
		if value := after[found.start:found.end]; !strings.Contains(before, value) {
			m.add(found.name, value)
		}
	}
}

// AddPublic notes words that are no secret, such as the names of the project's
// folders. A password that equals one is masked only beside its name.
func (m *Masker) AddPublic(words ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, word := range words {
		if len(word) < minLength || m.public[word] {
			continue
		}
		m.public[word] = true
		if _, ok := m.values[word]; ok {
			m.built = nil
		}
	}
}

func (m *Masker) addVariable(name, value string, from source) {
	password := urlPassword(value)
	if password != "" {
		m.addURLPassword(name, password)
	}
	for _, part := range embeddedSecrets(name, value) {
		m.add(name, part)
	}
	switch {
	case password != "":
	case holdsSecret(name):
		if from != fromEnvironment || len(value) >= 8 {
			m.add(name, value)
		}
	case from == fromEnvironment:
	case strings.Contains(value, "://"):
		for _, key := range urlKeys(value) {
			m.add(name, key)
		}
	case isBareKey(name, value):
		m.add(name, value)
	case namesPublicWord(name):
		m.AddPublic(value)
	}
}

func (m *Masker) addURLPassword(name, password string) {
	if isReference(password) {
		return
	}
	if len(password) < minLength && !isPlaceholder(password) {
		m.store(":"+password+"@", known{name, verbatim})
	}
	m.add(name, password)
	if decoded, err := url.PathUnescape(password); err == nil {
		m.add(name, decoded)
	}
}

func (m *Masker) add(name, value string) {
	value = strings.TrimSpace(value)
	if isCommonWord(value) || isReference(value) {
		return
	}
	m.store(value, known{name, reachOf(value)})
}

func (m *Masker) store(value string, entry known) {
	if len(value) < minLength {
		return
	}
	entry.name = label(entry.name)
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.values[value]; !ok {
		m.values[value] = entry
		m.built = nil
	}
}

func reachOf(value string) reach {
	switch {
	case isPlainWord(value), isPlainNumber(value), isStockPhrase(value):
		return besideName
	case isPhrase(value):
		return outsidePaths
	}
	return anywhere
}

// isBareKey tells a key under an innocent name in a .env file from a setting such as a host or a model.
func isBareKey(name, value string) bool {
	if strings.ContainsAny(value, " ,@") || strings.IndexAny(value, "/.~") == 0 {
		return false
	}
	switch lastWord(name) {
	case "sha", "commit", "revision", "digest", "checksum", "version", "tag", "image", "model", "host", "hostname", "domain", "arn", "color":
		return false
	}
	if strings.Contains(value, ".") && len(value) < 32 { // a host or a file
		return false
	}
	return looksRandom(value)
}

// embeddedSecrets returns the secrets inside a value, such as the password in a
// connection string or the key in a list of headers.
func embeddedSecrets(name, value string) []string {
	if len(value) < minLength {
		return nil
	}
	// The semicolon makes the first pair read like the later ones of a connection string.
	s := search{text: ";" + value, inVariable: true}
	s.findShapes()
	var secrets []string
	if strings.HasSuffix(name, "_HEADERS") { // each service has a name of its own for the key
		for header := range strings.SplitSeq(value, ",") {
			_, content, _ := strings.Cut(header, "=")
			content = content[schemeLength(content):]
			if len(content) >= 12 && (mixesLettersAndDigits(content) || looksRandom(content)) {
				secrets = append(secrets, content)
			}
		}
	}
	for _, found := range s.spans {
		secrets = append(secrets, s.text[found.start:found.end])
	}
	return secrets
}

// urlPassword returns the password of scheme://user:password@host, or of user:password@tcp(host) as Go's MySQL driver has it.
func urlPassword(value string) string {
	user, _, isMySQL := strings.Cut(value, "@tcp(")
	_, rest, isURL := strings.Cut(value, "://")
	switch {
	case isURL:
		authority, _, _ := strings.Cut(rest, "/")
		user = authority[:max(0, strings.LastIndexByte(authority, '@'))]
	case !isMySQL:
		return ""
	}
	_, password, _ := strings.Cut(user, ":")
	return password
}

// urlKeys returns the keys that a URL holds as its user, in its path or in its query.
func urlKeys(value string) []string {
	address, err := url.Parse(value)
	if err != nil || address.Host == "" {
		return nil
	}
	var keys []string
	for name, values := range address.Query() {
		if holdsSecret(name) || name == "sig" {
			keys = append(keys, values...)
		}
	}
	for run := range alphanumericRuns(address.User.Username() + " " + address.Path + " " + address.RawQuery) {
		if len(run) >= 16 && looksRandom(run) {
			keys = append(keys, run)
		}
	}
	return keys
}
