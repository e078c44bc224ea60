package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"chela/internal/system/config"
	"chela/internal/system/manualtest"
)

func TestCookiesLastForOneCallsRedirects(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/set" {
			http.SetCookie(w, &http.Cookie{Name: "crumb", Value: "1"})
			http.Redirect(w, r, "/after", http.StatusFound)
			return
		}
		fmt.Fprintf(w, "cookies: [%s]", r.Header.Get("Cookie"))
	})
	tools := Tools(Options{})
	expect(t, call(t.Context(), tools, "web_fetch", fetchArgs{URL: s.URL + "/set"}), false, "[crumb=1]")
	expect(t, call(t.Context(), tools, "web_fetch", fetchArgs{URL: s.URL + "/later"}), false, "cookies: []")
}

func TestAFetchedFeedOrCalendarIsConverted(t *testing.T) {
	for contentType, body := range map[string]string{
		"application/rss+xml": "<rss><channel><item><title>Bins</title></item></channel></rss>",
		"text/calendar":       "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Bins\nEND:VEVENT\nEND:VCALENDAR\n",
	} {
		expect(t, fetch(t, serve(t, saying(200, contentType, body)).URL), false, "## Bins")
	}
}

func TestASearchTakesFourHundredCharactersAndGivesTwelveResults(t *testing.T) {
	var results []string
	for i := range 20 {
		results = append(results, fmt.Sprintf(`{"title":"Crab","url":"https://a.example/%d"}`, i))
	}
	options := engines(t, nil, nil, nil)
	braveLike := serve(t, saying(200, "application/json", `{"type":"search","web":{"results":[`+strings.Join(results, ",")+`]}}`))
	options.Settings = config.Web{Search: []config.SearchTemplate{{URL: braveLike.URL + "/?q={search}"}}}
	ask := func(length int) searchArgs { return searchArgs{Query: strings.Repeat("é", length)} }
	expect(t, call(t.Context(), Tools(options), "web_search", ask(400)), false, "12. Crab", "!13. Crab")
	expect(t, call(t.Context(), Tools(options), "web_search", ask(401)), true, "400")
}

func TestTheManualsFigures(t *testing.T) {
	const page = "web-and-documents.md"
	manualtest.States(t, page, "%v s apart, and left alone for %v s", duckDuckGoPacer().gap.Seconds(), duckDuckGoPacer().rest.Seconds())
	manualtest.States(t, page, "%v s an engine", engineDeadline.Seconds())
	manualtest.States(t, page, "%v s and %d redirects, then %v s to convert", fetchDeadline.Seconds(), maxRedirects, convertDeadline.Seconds())
}
