package browser

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/safety/policy"
)

func (u *user) press(key string) *user     { return u.call("press", pressArgs{key}) }
func (u *user) script(source string) *user { return u.call("evaluate", evaluateArgs{source}) }

func TestErrands(t *testing.T) {
	u := newUser(t)
	for name, test := range map[string]func(*testing.T, *user){
		"keys": testKeys, "hover": testHover, "scripts": testScripts, "viewport": testViewport,
		"download": testDownload, "upload": testUpload, "payment": testPayment, "beside a payment": testBesideAPayment,
	} {
		u.run(t, name, test)
	}
}

func testKeys(t *testing.T, u *user) {
	s := serve(t, "/", `<input id=a aria-label=A value=old><input aria-label=B><p id=log></p>
		<script>onkeydown = e => log.textContent = [e.key, e.code, e.ctrlKey].join()</script>`)
	u.open(s.URL).press("esc").sees("Escape,Escape,false")
	u.click("#a").press("Control+a").sees("a,KeyA,true").press("x").press("Tab").press("Shift+y").sees(`"A" = "x"`, `"B" = "Y"`)
	u.press("Hyper").fails("is no key")
}

func testHover(t *testing.T, u *user) {
	s := serve(t, "/", `<style>p{display:none} div:hover p{display:block}</style><div>Menu<p>Traps</div>`)
	u.open(s.URL).sees("!Traps").call("hover", hoverArgs{"div"}).sees("Traps")
}

func testScripts(t *testing.T, u *user) {
	s := serve(t, "/", `<p>Hi</p><script>var own = 41; console.warn("low", {tide: 2})</script>`)
	u.open(s.URL).sees("console.warning: low {tide: 2}")
	for source, want := range map[string]string{
		"own + 1": "42", "const a = await Promise.resolve([1]); ({a})": `{"a":[1]}`, "() => own": "41", "return own * 2": "82",
		"document.querySelectorAll('p')": `["<p>Hi</p>"]`, "console.log('said')": "console.log: said",
	} {
		u.script(source).sees(want)
	}
	u.script("null.crab").fails("TypeError")
}

func testViewport(t *testing.T, u *user) {
	s := serve(t, "/", `<style>@media (min-width:500px){p{display:none}}</style><p>Narrow`)
	u.open(s.URL).sees("!Narrow").call("resize", resizeArgs{375, 700}).sees("Narrow")
	u.call("resize", resizeArgs{1280, 800}).sees("!Narrow")
}

func testDownload(t *testing.T, u *user) {
	s := serve(t, "/{$}", `<a href=/bill>Bill</a>`)
	s.routes.HandleFunc("/bill", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="bill.csv"`)
		_, _ = io.WriteString(w, "41")
	})
	u.open(s.URL).click("a").sees("Downloaded to downloads/bill.csv")
	u.open(s.URL + "/bill").sees("Downloaded to downloads/bill-2.csv")
	if data, err := os.ReadFile(filepath.Join(u.browser.options.Files.Dir(), "downloads", "bill.csv")); string(data) != "41" {
		t.Errorf("want 41, got %q, %v", data, err)
	}
}

func testUpload(t *testing.T, u *user) {
	s := serve(t, "/", `<input id=f type=file hidden onchange="files[0].text().then(t => log.textContent = files[0].name + ' has ' + t)">
		<button onclick="f.click()">Attach</button><p id=log>`)
	for name, content := range map[string]string{"a.txt": "crabs", "b.txt": "traps", "key.txt": "hunter2", "wide.txt": "\xff\xfeh\x00u\x00n\x00t\x00e\x00r\x002\x00"} {
		if err := os.WriteFile(filepath.Join(u.browser.options.Files.Dir(), name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	u.open(s.URL).call("upload", uploadArgs{"#f", "a.txt"}).waitFor("text=a.txt has crabs").sees("crabs")
	u.call("upload", uploadArgs{"button", "b.txt"}).waitFor("text=b.txt has traps").sees("traps")
	u.call("upload", uploadArgs{"#f", "key.txt"}).fails("holds a secret")
	u.call("upload", uploadArgs{"#f", "wide.txt"}).fails("holds a secret")
}

const shop = `<title>Shop</title><form id=f method=post action=/sold><input id=who name=who><button id=buy>Buy now for 17 990 €</button></form>
	<form id=g action=/sold><input id=card autocomplete=cc-number><select id=list onchange="g.submit()"><option>a<option>b</select></form>
	<span id=quiet onclick="fetch('/sold', {method: 'POST'})">Go on</span>
	<form method=post action=/news><button id=news>Newsletter</button></form>`

func testPayment(t *testing.T, u *user) {
	s := serve(t, "/{$}", shop, "/sold", "Sold")
	for name, try := range map[string]func(){
		"click":          func() { u.click("#buy") },
		"submit":         func() { u.call("type", typeArgs{"#card", "4242", true}) },
		"Enter":          func() { u.fill("#who", "me").press("Enter") },
		"Space":          func() { u.click("#who").press("Tab").press("Space") },
		"script":         func() { u.script("setTimeout(() => f.submit(), 500)") },
		"a page's fetch": func() { u.click("#quiet") },
		"a list":         func() { u.fill("#list", "b") },
	} {
		u.questions = nil
		u.open(s.URL)
		try()
		if len(u.questions) != 1 || u.questions[0].Kind != policy.Submit || !u.last.IsError || slices.Contains(s.visits(), "/sold") {
			t.Fatalf("%s: want one question and nothing sold; got %v, visits %v and:\n%s", name, u.questions, s.visits(), u.last.Text)
		}
	}
	u.submits = true
	u.open(s.URL).click("#buy").sees("Sold")
}

func testBesideAPayment(t *testing.T, u *user) {
	s := serve(t, "/{$}", shop, "/news", "Subscribed")
	u.open(s.URL).script("document.title").sees("Shop").fill("#who", "me").click("#news").sees("Subscribed")
	if len(u.questions) > 0 {
		t.Errorf("want no question, got %v", u.questions)
	}
}

func TestANamedProfileKeepsItsLogInAndAsksBeforeSubmitting(t *testing.T) {
	u := newUser(t)
	s := serve(t, "/sent", "Sent")
	s.routes.HandleFunc("/login", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "skipper"})
	})
	s.routes.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		writePage(w, "Hello "+r.Header.Get("Cookie")+"<form action=/sent><button>Send</button></form>")
	})
	in := func(profile, path string) *user {
		return u.call("navigate", navigateArgs{URL: s.URL + path, Profile: profile})
	}
	in("mail", "/").fails("chela browser open")
	if err := os.MkdirAll(u.browser.options.Home.Path("browser", "mail"), 0o700); err != nil {
		t.Fatal(err)
	}
	in("mail", "/login")
	in("none", "/").sees("Hello", "!skipper")
	in("mail", "/").sees("session=skipper", "!new tab").click("button").fails("the user said no")
	if len(u.questions) != 1 || !strings.Contains(u.questions[0].Target, `"Send"`) || slices.Contains(s.visits(), "/sent") {
		t.Errorf("want one question about Send and nothing sent; got %v and visits %v", u.questions, s.visits())
	}
	if RemoveProfile(u.browser.options.Home, "mail") == nil {
		t.Error("a profile in use was removed")
	}
}
