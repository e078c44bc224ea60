package web

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"chela/internal/frontend/httpapi"
	"chela/internal/protocol"
	"chela/internal/system/clock"
	"chela/internal/system/config"
)

const (
	pairPath = "/pair/"
	// unpairedPath is where the page's script goes once it is refused.
	unpairedPath = "/unpaired"
	// keyName carries a device's key: to the script in a fragment, and back in a query.
	keyName = "device_key"
	// Browsers keep a cookie for at most this long. Each visit starts it again.
	cookieLifetime = 400 * 24 * time.Hour
	// revokeCheckEvery is how soon a revoked device's open streams end.
	revokeCheckEvery = time.Second
)

// Nothing inline runs, and nothing is loaded from or sent to anywhere else.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// parsePublicURL reads the setting web.public_url.
func parsePublicURL(text string) (*url.URL, error) {
	address, err := config.Web{PublicURL: text}.PublicAddress()
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "web.public_url %v", err)
	}
	return address, nil
}

// refusal says why a request is not one of the page's own, or is "".
func (t *terms) refusal(r *http.Request) string {
	local := httpapi.IsLoopback(r.Host)
	origin := r.Header.Get("Origin")
	ownOrigin := local && origin == "http://"+r.Host || t.public != nil && origin == t.public.String()
	site := r.Header.Get("Sec-Fetch-Site")
	// A link elsewhere may lead to the page, but nothing elsewhere may read from it or act on it.
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" &&
		(r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, pairPath))
	switch {
	case !local && !t.isPublicHost(r.Host):
		return "This is not the page's address. To reach it under another name, set web.public_url and run `chela web` again."
	case strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "http"):
		return "The page is not served to other machines over plain HTTP. Use https."
	case origin != "" && !ownOrigin, (site == "cross-site" || site == "same-site") && !followsLink:
		return "Requests from other web pages are refused."
	}
	return ""
}

// isPublicHost leaves the port aside, which some proxies drop.
func (t *terms) isPublicHost(host string) bool {
	return t.public != nil && strings.EqualFold((&url.URL{Host: host}).Hostname(), t.public.Hostname())
}

func (s *Server) handler() http.Handler {
	paired := s.routes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		refusal := s.terms.Load().refusal(r)
		switch {
		case refusal != "":
			http.Error(w, refusal, http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, pairPath):
			s.pair(w, r)
		case isOpenAsset(r.URL.Path):
			serveAsset(w, r)
		case r.URL.Path == unpairedPath:
			writeUnpaired(w, "This browser is not paired")
		case s.admits(r):
			ctx, stop := s.untilRevoked(r)
			defer stop()
			paired.ServeHTTP(w, r.WithContext(ctx))
		case r.URL.Path == "/":
			writeUnpaired(w, "This browser is not paired")
		default:
			writeJSON(w, r, http.StatusUnauthorized, protocol.Error{Message: "this browser is not paired; run `chela web` for a link"})
		}
	})
}

// admits lets the cookie alone load the page's own files, since their script is what holds the key.
func (s *Server) admits(r *http.Request) bool {
	if r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, "/static/") {
		return s.devices.knows(s.cookieOf(r))
	}
	return s.devices.admit(s.cookieOf(r), r.URL.Query().Get(keyName))
}

// cameOverTLS is true of a request through a proxy.
func cameOverTLS(r *http.Request) bool {
	return !httpapi.IsLoopback(r.Host) || r.Header.Get("X-Forwarded-Proto") == "https"
}

// sharesCookie is true of a browser on loopback, which sends the cookie to the server on any other port too.
// Such a browser also gets a key, which it keeps in storage that only the page's own port can read.
func sharesCookie(r *http.Request) bool {
	isBrowser := r.Header.Get("Sec-Fetch-Dest") != ""
	return isBrowser && !cameOverTLS(r)
}

func (s *Server) cookieOf(r *http.Request) string {
	cookie, err := r.Cookie(s.cookieName)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (s *Server) setCookie(w http.ResponseWriter, r *http.Request, value string) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName, Value: value, Path: "/", MaxAge: int(cookieLifetime.Seconds()), HttpOnly: true,
		Secure: cameOverTLS(r),
		// Strict would withhold it when a link in a notification opens the page.
		SameSite: http.SameSiteLaxMode,
	})
}

func (s *Server) pair(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet { // a link checker's HEAD must not spend the code
		w.Header().Set("Allow", http.MethodGet)
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	key := ""
	if sharesCookie(r) {
		key = rand.Text()
	}
	page := "/"
	cookie, err := s.devices.pair(strings.TrimPrefix(r.URL.Path, pairPath), deviceName(r.UserAgent()), s.cookieOf(r), key)
	switch {
	case err == nil:
		s.setCookie(w, r, cookie)
		if key != "" {
			page += "#" + keyName + "=" + key
		}
	case !errors.Is(err, errStaleLink):
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	case !s.devices.knows(s.cookieOf(r)):
		writeUnpaired(w, "This link has been used or has expired")
		return
	}
	http.Redirect(w, r, page, http.StatusSeeOther)
}

// untilRevoked ends a request that outlasts its device, as a stream of events would.
func (s *Server) untilRevoked(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	cookie := s.cookieOf(r)
	go func() {
		defer cancel()
		for clock.Sleep(ctx, revokeCheckEvery) {
			if !s.devices.knows(cookie) {
				return
			}
		}
	}()
	return ctx, cancel
}
