package mcp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// oddAnswer is a server written without an SDK, whose tools each answer in a way that such servers do.
func oddAnswer(request []byte) string {
	var req struct {
		ID     json.RawMessage
		Method string
		Params struct{ Name string }
	}
	_ = json.Unmarshal(request, &req)
	if req.ID == nil {
		return ""
	}
	var result string
	switch req.Method + req.Params.Name {
	case "initialize":
		result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"odd","version":"1"},"instructions":"Ids are exact."}`
	case "tools/list":
		result = `{"nextCursor":"","tools":[{"name":"id"},{"name":"nan"},{"name":"cut"},{"name":"huge"},{"name":"block"},7,{"name":"bad","description":["x"]}]}`
	case "tools/callid":
		result = `{"content":[{"type":"text","text":"1"}],"structuredContent":{"id":1234567890123456789,"price":1.10}}`
	case "tools/callnan":
		result = `{"content":[],"structuredContent":{"mean":NaN,"note":"NaN \" stays"}}`
	case "tools/callcut":
		result = `{"content":[}`
	case "tools/callhuge":
		result = `{"content":[{"type":"text","text":"` + strings.Repeat("x", 40<<20) + `"}]}`
	case "tools/callblock":
		result = `{"content":[{"type":"hologram"},{"type":"text","text":"the rest"}]}`
	default:
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, req.ID)
	}
	return fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%s}`, result, req.ID)
}

func oddServer() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(oddAnswer(lines.Bytes()))
	}
}

func oddHandler(contentType, layout string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		answer := oddAnswer(request)
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case answer == "":
			w.WriteHeader(http.StatusAccepted)
		default:
			w.Header().Set("Content-Type", contentType)
			_, _ = fmt.Fprintf(w, layout, answer[:1], answer[1:])
		}
	}
}

func TestAnOddAnswerCostsOnlyItself(t *testing.T) {
	self, _ := os.Executable()
	for name, entry := range map[string]Server{
		"stdio":  local("s", self, "odd-server"),
		"JSON":   {Name: "s", URL: serveHTTP(t, oddHandler("application/json", "%s\n%s"))},
		"events": {Name: "s", URL: serveHTTP(t, oddHandler("text/event-stream", "event: message\r\ndata: %s\r\ndata: %s\r\n\r\n"))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			h := r.attach(entry)
			r.says(h, "mcp__s__id", `{}`, `{"id":1234567890123456789,"price":1.10}`)
			first := h.slots[0].member.start()
			r.says(h, "mcp__s__nan", `{}`, `it holds NaN. Such numbers are quoted here.`+"\n"+`{"mean":"NaN","note":"NaN \" stays"}`)
			_ = r.fails(h, "mcp__s__cut", "not valid JSON")
			_ = r.fails(h, "mcp__s__huge", "40 MiB, and the limit is 32 MiB")
			r.says(h, "mcp__s__block", `{}`, "the rest")
			if h.slots[0].member.start() != first {
				t.Error("the server was restarted; want one session throughout")
			}
			if problem := h.Status()[0].Problem; !strings.Contains(problem, "no name") || !strings.Contains(problem, "bad (its entry cannot be read") {
				t.Errorf("got %q, want both bad entries named", problem)
			}
			if text := h.Tools()[0].Instructions; !strings.HasSuffix(text, "Ids are exact.") {
				t.Errorf("got the instructions %q, want the server's", text)
			}
		})
	}
}

func TestSchemasAreMendedAtEveryDepth(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"array","items":[{"type":"number"},true]}`:     `{"items":{},"prefixItems":[{"type":"number"},{}],"type":"array"}`,
		`{"anyOf":[{"type":["array","null"]},{"const":"a"}]}`:   `{"anyOf":[{"items":{},"type":["array","null"]},{"enum":["a"]}]}`,
		`{"properties":{"const":true,"gone":false}}`:            `{"properties":{"const":{}}}`,
		`{"type":"int","required":true,"description":null}`:     `{}`,
		`{"minimum":0,"exclusiveMinimum":true,"maximum":"NaN"}`: `{"exclusiveMinimum":0}`,
		`{"default":{"const":1},"additionalProperties":false}`:  `{"additionalProperties":false,"default":{"const":1}}`,
	} {
		var schema any
		_ = json.Unmarshal([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"p":`+given+`}}`), &schema)
		got, err := portableSchema(schema)
		if want = `{"properties":{"p":` + want + `},"type":"object"}`; err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", given, got, err, want)
		}
	}
}

func TestPathsInAnEntryAreExpanded(t *testing.T) {
	places := newRig(t).places
	places.UserHome = "/home/me"
	entry := local("s", "x", "~/srv.py", "--db=~/a.db", "$HOME/b", "${CLAUDE_PROJECT_DIR}/c", "$CLAUDE_PROJECT_DIR", "~5", "a=~/b", "$HOMER")
	expanded, _, err := entry.expanded(folderVars(places))
	want := []Text{"/home/me/srv.py", "--db=/home/me/a.db", "/home/me/b", Text(places.Workspace + "/c"), Text(places.Workspace), "~5", "a=~/b", "$HOMER"}
	if err != nil || !slices.Equal(expanded.Args, want) {
		t.Errorf("got %q, %v; want %q", expanded.Args, err, want)
	}
}

func TestClaudeCodesOAuthKeys(t *testing.T) {
	servers, _ := ParseServers("f", []byte(`{"s": {"url": "https://example.com", "alwaysLoad": true, "oauth": {"scopes": "read write", "callbackPort": 0}}}`), nil)
	s := servers[0]
	if s.mistake != nil || !slices.Equal(s.OAuth.Scopes, Scopes{"read", "write"}) || !slices.Equal(s.passedOver, []string{"alwaysLoad"}) {
		t.Fatalf("got %+v, want two scopes and alwaysLoad passed over", s)
	}
	listener, redirect, err := (&authorizer{setup: &setup{Server: s}}).listen()
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if redirect.Path != "/callback" {
		t.Errorf("got the redirect %s, want Claude Code's path", redirect)
	}
}

func TestAHeadersHelperIsAskedAgainAfterARefusal(t *testing.T) {
	r := newRig(t)
	r.env = []string{"PATH=" + os.Getenv("PATH")}
	tokenFile := filepath.Join(r.places.Workspace, "token")
	protected := streamableHandler(true)
	url := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if token, _ := os.ReadFile(tokenFile); req.Header.Get("X-Token") != string(token) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		protected.ServeHTTP(w, req)
	}))
	_ = os.WriteFile(tokenFile, []byte("first"), 0o600)
	h := r.attach(Server{Name: "s", URL: url, HeadersHelper: `echo "{\"X-Token\": \"$(cat token)\"}"`})
	r.says(h, "mcp__s__echo", `{}`, "echo")
	_ = os.WriteFile(tokenFile, []byte("second"), 0o600)
	r.says(h, "mcp__s__echo", `{}`, "echo")
}

func FuzzMendMessage(f *testing.F) {
	for _, name := range []string{"id", "nan", "cut", "block"} {
		f.Add(oddAnswer([]byte(`{"id":1,"method":"tools/call","params":{"name":"` + name + `"}}`)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		mended := mendMessage([]byte(text))
		if _, err := jsonrpc.DecodeMessage(mended); err != nil && mended[0] != '[' {
			t.Errorf("%s: %v; want a message that the SDK decodes", mended, err)
		}
	})
}
