package browser

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"chela/internal/safety/policy"
	"chela/internal/system/manualtest"
)

func TestSignsAndLimits(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(t, "signs of a payment", testPaymentSigns)
	u.run(t, "words for buying", testBuyingWords)
	u.run(t, "the console and frames", testConsoleAndFrames)
	u.run(t, "a vast screenshot", testVastScreenshot)
	u.run(t, "many tabs", testManyTabs)
	u.run(t, "a script in a profile", testScriptInAProfile)
}

func (u *user) askedToSubmit() bool {
	return slices.ContainsFunc(u.questions, func(a policy.Action) bool { return a.Kind == policy.Submit })
}

func testPaymentSigns(t *testing.T, u *user) {
	for form, asks := range map[string]bool{
		`action=/next><input name=iban><button>Go on`:             true,
		`action=/next><iframe src=/stripe></iframe><button>Go on`: true,
		`action=/checkout><button>Go on`:                          true,
		`action=/next><button>Take it for $12`:                    true,
		`action=/next><input name=street><button>Go on`:           false,
	} {
		u.questions = nil
		u.open(serve(t, "/{$}", "<form method=post "+form+"</button></form>").URL).click("button")
		if u.askedToSubmit() != asks {
			t.Errorf("%s: asked about %v, want a question: %v", form, u.questions, asks)
		}
	}
}

func testBuyingWords(t *testing.T, u *user) {
	words := strings.Fields("Buy Kaufen Acheter Comprar Pagar Acquista Kopen Köp Kup Купить 購入 购买 구매")
	page := ""
	for i, word := range words {
		page += "<form method=post action=/next><button id=b" + strconv.Itoa(i) + ">" + word + "</button></form>"
	}
	u.open(serve(t, "/{$}", page).URL)
	for i, word := range words {
		u.questions = nil
		if !u.click("#b" + strconv.Itoa(i)).askedToSubmit() {
			t.Errorf("%s did not ask", word)
		}
	}
}

func testConsoleAndFrames(t *testing.T, u *user) {
	u.open(serve(t, "/", `<script>for (let i = 1; i <= 40; i++) console.log("line " + i + ".")</script>`).URL).sees("line 11.", "line 40.", "!line 10.")
	u.open(serve(t, "/", strings.Repeat("<iframe srcdoc=Framed></iframe>", 35)).URL)
	if shown := strings.Count(u.last.Text, "Framed"); shown < 29 || shown > 30 {
		t.Errorf("%d frames are shown, want at most 30", shown)
	}
}

func testVastScreenshot(t *testing.T, u *user) {
	u.open(serve(t, "/", `<body style="margin:0"><div style="height:20000px">Top</div>`).URL).call("resize", resizeArgs{400, 600})
	u.call("screenshot", struct{}{}).sees("×16000)")
	if len(u.last.Images) != 3 {
		t.Errorf("%d slices, want the 3 of the top 6000 pixels", len(u.last.Images))
	}
}

func testManyTabs(t *testing.T, u *user) {
	u.open(serve(t, "/", `<button onclick="for (let i = 0; i < 9; i++) window.open()">More</button>`).URL).click("button")
	running := u.browser.running
	running.mu.Lock()
	defer running.mu.Unlock()
	if got := len(running.tabs); got != 8 {
		t.Errorf("%d tabs are open, want 8", got)
	}
}

func testScriptInAProfile(t *testing.T, u *user) {
	if err := os.MkdirAll(u.browser.options.Home.Path("browser", "bank"), 0o700); err != nil {
		t.Fatal(err)
	}
	u.call("navigate", navigateArgs{URL: serve(t, "/", "<title>Bank</title>").URL, Profile: "bank"})
	if !u.script("document.title").askedToSubmit() {
		t.Errorf("a script ran unasked: %s", u.last.Text)
	}
	other := &user{t: t, browser: New(u.browser.options)}
	defer other.browser.Close()
	other.call("navigate", navigateArgs{URL: serve(t).URL, Profile: "bank"}).fails("another conversation")
}

func TestTheManualsFigures(t *testing.T) {
	const page = "web-and-documents.md"
	manualtest.States(t, page, "%v s; %v s for an element", callDeadline.Seconds(), defaultPatience.Seconds())
	manualtest.States(t, page, "%d bytes a result; %d tabs", snapshotBytes, maxTabs)
	manualtest.States(t, page, "an upload | %d MiB", maxFileBytes>>20)
	manualtest.States(t, page, "%d × %d pixels", maxShotWidth, maxShotHeight)
}
