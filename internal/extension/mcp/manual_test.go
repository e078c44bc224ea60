package mcp

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/system/config"
	"chela/internal/system/manualtest"
)

func TestWhatAResultMayHold(t *testing.T) {
	var dot bytes.Buffer
	if err := png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))); err != nil {
		t.Fatal(err)
	}
	r := &rendering{ctx: t.Context()}
	for range 11 {
		r.add(&sdk.ImageContent{Data: dot.Bytes()})
	}
	r.add(&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("sound")})
	for _, name := range []string{"libreoffice.docx", "libreoffice.xlsx"} {
		data, err := os.ReadFile("../../format/document/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		r.add(&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "archive://1", Blob: data}})
	}
	got := r.result()
	for _, want := range []string{"at most 10", "audio/wav audio of 5 bytes", "## Method", "2030-03-04|41"} {
		if !strings.Contains(got.Text, want) || len(got.Images) != 10 {
			t.Errorf("want 10 images and %q; got %d and %s", want, len(got.Images), got.Text)
		}
	}
}

func TestAServerIsOfferedNoSamplingAndItsInstructionsAreCut(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "s"}, &sdk.ServerOptions{Instructions: strings.Repeat("^", 9000)})
	sdk.AddTool(server, &sdk.Tool{Name: "offered"}, func(_ context.Context, req *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		said := fmt.Sprint("sampling: ", req.Session.InitializeParams().Capabilities.Sampling != nil) //nolint:staticcheck // Servers in use still ask.
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: said}}}, nil, nil
	})
	r := newRig(t)
	h := r.attach(Server{Name: "s", URL: serveHTTP(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))})
	r.says(h, "mcp__s__offered", `{}`, "sampling: false")
	if got := strings.Count(h.Tools()[0].Instructions, "^"); got < 7900 || got > 8000 {
		t.Errorf("%d bytes of instructions, want up to 8,000", got)
	}
}

func TestALocalServerIsOfferedARootUnlessItNamesAFolder(t *testing.T) {
	places := newRig(t).places
	for argument, want := range map[string]bool{"--verbose": true, places.Workspace: false} {
		c := &connection{setup: setup{Server: local("s", "x", argument), places: places}}
		c.Type = stdio
		if got := c.roots() != nil; got != want {
			t.Errorf("with %s: offered is %v", argument, got)
		}
	}
}

func TestAListHasALimit(t *testing.T) {
	endless := func(yield func(*int, error) bool) {
		for yield(new(1), nil) {
		}
	}
	if items, err := collect(endless); len(items) != 10_000 || err == nil {
		t.Errorf("got %d items and %v, want 10,000 and an error", len(items), err)
	}
}

func TestProgressHoldsOffTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running calls
		began := time.Now()
		c := &call{timeout: time.Minute, silence: time.NewTimer(time.Minute), rt: agreeable()}
		token, _ := running.add(c)
		time.Sleep(50 * time.Second)
		running.progress(t.Context(), &sdk.ProgressNotificationClientRequest{Params: &sdk.ProgressNotificationParams{ProgressToken: token}})
		<-c.silence.C
		if got := time.Since(began); got != 110*time.Second {
			t.Errorf("it ran out after %s, want a minute after the progress", got)
		}
	})
}

func TestTheTimeoutStandsStillWhileTheUserAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		asking := &call{timeout: time.Minute, silence: time.NewTimer(time.Minute)}
		asking.rt.Ask = func(context.Context, string, []string) (string, error) {
			time.Sleep(time.Hour)
			return "yes", nil
		}
		c := &connection{}
		c.calls.add(asking)
		go func() { _, _ = c.elicit(t.Context(), &sdk.ElicitRequest{Params: &sdk.ElicitParams{}}) }()
		<-asking.silence.C
		if got := time.Since(began); got != time.Hour+time.Minute {
			t.Errorf("it ran out after %s, want a minute after the answer", got)
		}
	})
}

func TestAQuestionThatFitsSeveralCallsIsCancelled(t *testing.T) {
	c := &connection{}
	c.calls.add(&call{})
	c.calls.add(&call{})
	if got, err := c.elicit(t.Context(), &sdk.ElicitRequest{}); err != nil || got.Action != "cancel" {
		t.Errorf("got %+v, %v; want it cancelled", got, err)
	}
}

func TestALocalServerInheritsTheAuthority(t *testing.T) {
	r := newRig(t)
	r.env = config.Env{"SSL_CERT_FILE=/company.pem"}
	r.says(r.attach(testServer()), "mcp__s__describe", `{}`, "SSL_CERT_FILE=/company.pem")
}

func TestAnEntrysScopesAreAskedFor(t *testing.T) {
	s, r := newIssuer(t), newRig(t)
	oauth := OAuth{ClientID: "client", ClientSecret: "client-secret", RedirectURI: anyRedirect, Scopes: Scopes{"read", "write"}}
	h := r.attach(Server{Name: "s", URL: s.url + "/mcp", OAuth: oauth})
	err := h.Login(t.Context(), "s", func(text string) {
		if !strings.Contains(text, "scope="+url.QueryEscape("read write")) {
			t.Errorf("want both scopes in %s", text)
		}
		visit(text)
	})
	if err != nil {
		t.Error(err)
	}
}

func TestTheManualsFigures(t *testing.T) {
	const page = "mcp.md"
	manualtest.States(t, page, "by default `%s`", fixedRedirect)
	manualtest.States(t, page, "`startupSeconds` | %v", new(Server).startupTimeout().Seconds())
	manualtest.States(t, page, "`timeoutSeconds` | %v", new(Server).callTimeout().Seconds())
	manualtest.States(t, page, "401, for up to %v s", helperTimeout.Seconds())
	manualtest.States(t, page, "up to %v s from a server's start, or %v s", patience.Seconds(), cachedPatience.Seconds())
	manualtest.States(t, page, "Up to %d servers that no conversation uses stay running, for %v minutes", maxIdle, maxIdleTime.Minutes())
}
