package secret

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"chela/internal/system/config"
)

// The samples are put together here, so that no scanner takes this file for a leak.
const (
	random  = "q7Lm2Xv9Kd4Rt8Zp1Wn6Bc3Hy5Fj0Gs7Ue2A"
	hex     = "9f2c41d07be84a11a3c5e6d7f8091b2c"
	keyLine = "MIIEvQIBADANBgkq" + random + "Tn5Vb8Qw1Er4"
	pemKey  = "-----BEGIN " + "PRIVATE KEY-----\n" + keyLine + "\n" + random + "MIIEvQIBADANBgkqTn5Vb8Qw1Er4" + "\nk3Jd9w==\n-----END PRIVATE KEY-----\n"
)

// shaped are texts with a secret between « and ».
func shaped() []string {
	return []string{
		"origin\thttps://«ghp_" + random + "»@github.com/me/app.git (fetch)",
		"remote.origin.url=https://oauth2:«glpat-" + random[:20] + "»@gitlab.com/me/app",
		"url = https://«" + hex + "»@git.example.com/app",
		"http.https://github.com/.extraheader=AUTHORIZATION: basic «eC1hY2Nlc3MtdG9rZW46YWJj»",
		"key «AIza" + random[:35] + "».",
		"key «sk-proj-" + random + random + "».",
		"key «sk_live_" + random[:24] + "».",
		"key «npm_" + random + "».",
		"key «pypi-AgEIcHlwaS5vcmc" + random + random + "».",
		"key «sk-ant-api03-" + random + "».",
		"\x1b[32m«AKIA" + "Q7LM2XV3KD4RT5ZP»\x1b[m",
		`{"log":"first\n«xoxb-` + `1234567890-` + random[:20] + `»"}`,
		"«eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0NTY3ODkwIn0." + random + "»",
		"redis://:«sunshine»@cache:6379",
		"jdbc:postgresql://db/app?user=app&password=«tr0ub4dor»&ssl=true",
		"Server=db;User Id=sa;Password=«Winter2024!»;",
		"host=db user=app password=«sunshine» dbname=app",
		"AccountName=a;AccountKey=«" + random + "==»;",
		"+DB_PASSWORD=«sunshine»\n",
		"-STRIPE_KEY=«" + random + "»\n",
		"export JWT_SECRET=\"«orbit maple seven»\"\n",
		"      POSTGRES_PASSWORD: «winter-2024»\n",
		"spring.datasource.password=«sunshine»\n",
		"mysql --password=«sunshine» app",
		"//registry.npmjs.org/:_authToken=«" + hex + "»\n",
		"OTEL_EXPORTER_OTLP_HEADERS=x-api-key=«" + hex + "»,team=a",
		"> Authorization: Bearer «" + random + "»\r\n",
		`  "client_secret": "«` + random + `»",`,
		`{"text":"{\"apiKey\": \"«` + random + `»\"}"}`,
		"secret_key_base: «" + hex + "»\n",
		"aws_secret_access_key = «" + random[:20] + "/" + random[17:] + "»\n",
		"<password>«" + random[:12] + "»</password>",
	}
}

func unmarked(sample string) string { return strings.NewReplacer("«", "", "»", "").Replace(sample) }

func TestShapesAreMaskedAndNothingBesideThem(t *testing.T) {
	m := NewMasker(nil)
	for _, sample := range shaped() {
		before, rest, _ := strings.Cut(sample, "«")
		_, after, _ := strings.Cut(rest, "»")
		got := m.Mask(unmarked(sample))
		name, begins := strings.CutPrefix(got, before+maskStart)
		name, ends := strings.CutSuffix(name, maskEnd+after)
		if !begins || !ends || !isName(name) {
			t.Errorf("%q became %q", sample, got)
		}
		if m.MaskKnown(unmarked(sample)) != unmarked(sample) {
			t.Errorf("MaskKnown changed %q", sample)
		}
	}
}

func TestCodeAndDocumentsAreLeftAlone(t *testing.T) {
	m := NewMasker(nil)
	for _, text := range []string{
		`password := os.Getenv("DB_PASSWORD")`, "connect(user=user, password=password)", "token = self.access_token2", `password = "hunter2"`,
		"API_KEY=your-key-here", "API_KEY=${API_KEY}", "DB_PASSWORD=$(cat file)", "TOKEN=<token>", "postgres://user:password@localhost/db",
		"postgres://app:${PASSWORD}@db", "ssh://git@github.com/me/app", "http://localhost:8080/a@b", "ghp_" + strings.Repeat("x", 36),
		`"nextPageToken": "` + random + `"`, `"key": "` + hex + `"`, "commit " + hex + hex[:8], "pip install sk-learn-extra-estimators",
		"secret: SecretKeySha256Options;", "if token == " + random, "PWD=/home/me/app2", "TOKEN_URL=https://example.com/oauth2/token",
		`const header = "-----BEGIN ` + `PRIVATE KEY-----"`, "-----BEGIN CERTIFICATE-----\n" + keyLine + "\n-----END CERTIFICATE-----",
	} {
		if got := m.Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAPrivateKeyIsMaskedHoweverItIsShown(t *testing.T) {
	quoted, _ := json.Marshal(pemKey)
	for _, text := range []string{pemKey, string(quoted), strings.ReplaceAll(pemKey, "PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
		prefixed("+"), prefixed("12\t"), prefixed("keys/server.pem:3:"), strings.ReplaceAll(pemKey, "\n", "\r\n")} {
		got := NewMasker(nil).Mask(text)
		if strings.Contains(got, random) || strings.Contains(got, "k3Jd9w") || strings.Count(got, maskStart) != 3 {
			t.Errorf("want three masked lines, got %q", got)
		}
	}
}

func prefixed(prefix string) string { return prefix + strings.ReplaceAll(pemKey, "\n", "\n"+prefix) }

func TestValuesAreLearntFromFilesOfTheUsualNames(t *testing.T) {
	const phrase = "maple-orbit-77"
	for name, c := range map[string]struct{ text, secret, open string }{
		".envrc":                 {"use nix\nexport REGION=eu-west-1\nexport DEPLOY_TOKEN=" + phrase, phrase, "eu-west-1"},
		"prod.env":               {"\ufeffMODEL=gpt-4o-mini\r\nMAILER=" + random + "\r\n", random, "gpt-4o-mini"},
		".dev.vars":              {`SESSION_SECRET="` + phrase + `"`, phrase, "SESSION_SECRET"},
		"prod.tfvars":            {"ami         = \"ami-" + hex + "\"\ndb_password = \"" + phrase + "\"", phrase, hex},
		"terraform.tfstate":      {`{"lineage":"` + hex + `","outputs":{"db":{"value":"` + phrase + `","sensitive":true}}}`, phrase, hex},
		"server.pem":             {pemKey, keyLine, "BEGIN"},
		"id_ed25519":             {pemKey, keyLine, "BEGIN"},
		"id_rsa":                 {pemKey, keyLine, "BEGIN"},
		"AuthKey.p8":             {pemKey, keyLine, "BEGIN"},
		"putty.ppk":              {"PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\n" + keyLine + "\n", keyLine, "ssh-rsa"},
		".vault-token":           {phrase + "\n", phrase, ""},
		".pypirc":                {"[pypi]\nusername = someone\npassword = " + phrase, phrase, "someone"},
		"kubeconfig":             {"users:\n- name: someone\n  user:\n    token: " + phrase, phrase, "someone"},
		"database.yml":           {"production:\n  username: someone\n  password: " + phrase, phrase, "someone"},
		"credentials.toml":       {"user = \"someone\"\ntoken = \"" + phrase + "\"", phrase, "someone"},
		"master.key":             {hex + "\n", hex, ""},
		".npmrc":                 {"registry=https://npm.example.com/\n//npm.example.com/:_authToken=" + phrase, phrase, "registry=https://npm.example.com/"},
		".netrc":                 {"machine example.com login someone password " + phrase, phrase, "someone"},
		".pgpass":                {"db:5432:app:someone:" + phrase, phrase, "someone"},
		".git-credentials":       {"https://someone:" + phrase + "@example.com", phrase, "someone"},
		"secrets.yml":            {"production:\n  smtp_password: " + phrase + " # old\n  adapter: postgresql", phrase, "postgresql"},
		"application.properties": {"db.password=${DB_PASS:" + phrase + "}\ndb.user=${DB_USER:someone}", phrase, "someone}"},
		"wp-config.php":          {"define( 'DB_PASSWORD', '" + phrase + "' );", phrase, "DB_PASSWORD"},
		"service-account.json": {
			`{"project_id":"shop-123456","private_key_id":"` + hex + `","token_uri":"https://example.com/token"}`, hex, "https://example.com/token",
		},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		m := NewMasker(nil)
		m.AddFile(path)
		if got := m.Mask("got " + c.secret); strings.Contains(got, c.secret) {
			t.Errorf("%s: its secret is shown", name)
		}
		if got := m.Mask(c.text); !strings.Contains(got, c.open) {
			t.Errorf("%s: want %q to stay, got %q", name, c.open, got)
		}
	}
}

func TestSecretsInsideVariablesAreMaskedAndWithheld(t *testing.T) {
	const secret = "maple-orbit-77"
	for _, entry := range []string{
		"JDBC_URL=jdbc:postgresql://db/app?user=app&password=%s", "SSHPASS=%s", "OTEL_EXPORTER_OTLP_HEADERS=api-key=%s,team=a",
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20%s", "OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team=%s",
		"CONNECTION=Server=db;Pwd=%s;", "MYSQL=app:%s@tcp(db)/app", "JAVA_OPTS=-Xmx1g -Ddb.password=%s",
	} {
		env := config.Env{strings.Replace(entry, "%s", secret, 1)}
		if got := NewMasker(env).Mask("got " + secret); strings.Contains(got, secret) {
			t.Errorf("%s is shown", entry)
		}
		if len(Scrub(env, nil)) > 0 {
			t.Errorf("%s reaches commands", entry)
		}
	}
}

func TestAPlainValueIsMaskedOnlyBesideItsNameOrInAURL(t *testing.T) {
	m := NewMasker(nil)
	m.AddEnv(config.Env{
		"POSTGRES_PASSWORD=myshop", "COOKIE_SAMESITE=strict", "CHELA_PROVIDER=openai-compatible", "ADMIN_PASS=20240101",
		"REDIS_PASSWORD=web-shop", "MYSQL_PASSWORD=shop_dev", "MYSQL_DATABASE=shop_dev", "JWT_SECRET=test-secret",
	})
	for text, masked := range map[string]bool{
		"look at myshop/app.py": false, "cd myshop": false, "'use strict'": false, "COOKIE_SAMESITE=strict": false, "openai-compatible": false,
		"released 20240101": false, "web-shop/index.js": false, "use shop_dev;": false, "sign('test-secret')": false, "password: myshopping": false,
		"POSTGRES_PASSWORD=myshop": true, `"postgres_password": "myshop"`: true, "psql --password myshop": true, "postgres://a:myshop@db": true,
		"ADMIN_PASS: 20240101": true, "it is web-shop": true, "MYSQL_PASSWORD=shop_dev": true,
	} {
		if got := m.MaskKnown(text); HoldsMask(got) != masked {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func mixedText(t *rapid.T) string {
	parts := []string{pemKey, prefixed("+"), "myshop", "web-shop", "POSTGRES_PASSWORD", "=", ":", "/", "\"", "\\", "\n", " ", "é", random}
	for _, sample := range shaped() {
		parts = append(parts, unmarked(sample))
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 8).Draw(t, "parts"), "")
}

func TestAStreamMasksAsAWholeTextDoes(t *testing.T) {
	m := NewMasker(nil)
	m.AddEnv(config.Env{"POSTGRES_PASSWORD=myshop", "REDIS_PASSWORD=web-shop"})
	rapid.Check(t, func(t *rapid.T) {
		text := mixedText(t)
		stream := m.Stream()
		got := ""
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 40).Draw(t, "size")) {
			got += stream.Next(string(piece))
		}
		got += stream.Flush()
		if want := m.Mask(text); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	})
}

func TestMaskedJSONIsStillJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encoded, _ := json.Marshal(mixedText(t))
		if got := NewMasker(nil).Mask(string(encoded)); !json.Valid([]byte(got)) {
			t.Errorf("%s became %s", encoded, got)
		}
	})
}

func TestAStreamDoesNotHoldBackAPrompt(t *testing.T) {
	for _, prompt := range []string{"Password: ", "Downloading packages", "Continue? [y/N] "} {
		if got := NewMasker(nil).Stream().Next(prompt); got != prompt {
			t.Errorf("of %q only %q was shown", prompt, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, sample := range shaped() {
		f.Add(unmarked(sample), uint8(3))
	}
	f.Add(pemKey, uint8(7))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		m := NewMasker(config.Env{"A=" + text})
		m.addText("secrets.yml", text, settingsFile)
		stream := m.Stream()
		got := ""
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			got += stream.Next(string(piece))
		}
		got += stream.Flush()
		if HoldsMask(m.Mask(text)) && !HoldsMask(got) {
			t.Errorf("%q is masked whole, but not in pieces", text)
		}
	})
}
