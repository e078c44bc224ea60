package httpapi

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

// TokenName is the file in the home that holds the bearer token.
const TokenName = "api-token"

// Token returns the home's token, and makes one if there is none.
func Token(home config.Home) (token string, err error) {
	stored, err := safefile.ReadText(home.Path(TokenName))
	token = strings.TrimSpace(stored)
	if err != nil || token != "" {
		return token, err
	}
	err = safefile.Update(home.Path(TokenName), func(text string) (string, error) {
		token = strings.TrimSpace(text) // another process may have been quicker
		if token == "" {
			token = rand.Text() + rand.Text()
			text = token
		}
		return text, nil
	})
	return token, err
}

// Guard lets through only a local program that has the token. A web page is refused
// even with it, also one whose name has been pointed at this machine.
func Guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case !IsLoopback(r.Host):
			writeJSON(w, http.StatusForbidden, protocol.Error{Message: "the Host must be localhost or a loopback address"})
		case origin != "" && origin != "http://"+r.Host:
			writeJSON(w, http.StatusForbidden, protocol.Error{Message: "requests from web pages are refused"})
		case r.URL.Path != healthPath && !hasToken(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeJSON(w, http.StatusUnauthorized, protocol.Error{Message: "send Authorization: Bearer with the contents of " + TokenName + " in chela's home"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// IsLoopback reports whether a request's Host names this machine.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	matches := subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(token)) == 1
	return token != "" && strings.EqualFold(scheme, "Bearer") && matches
}

// Listen opens a port on loopback alone; 0 takes any free one.
func Listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("the API cannot use port %d; --port or api.port chooses another: %w", port, err)
	}
	return listener, nil
}

// Serve runs until ctx ends. Then it cuts every connection, and waits for their handlers.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var connections sync.WaitGroup
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(io.Discard, "", 0), // It would write over the full-screen interface.
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				connections.Add(1)
			case http.StateClosed:
				connections.Done()
			}
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(listener)
	_ = server.Close()
	connections.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
