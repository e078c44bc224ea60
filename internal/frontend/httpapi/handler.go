// Package httpapi carries protocol.Service over HTTP, for scripts on loopback and
// for the daemon's socket alike.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
)

const maxBodyBytes = 32 << 20

// A Handler serves the API. Put it behind Guard.
type Handler struct {
	service protocol.Service
	caller  protocol.Caller
	bio     func() (string, error)
	mux     *http.ServeMux
	holds   holds
}

// NewHandler serves service. caller stands in where a request names no folder or environment.
func NewHandler(service protocol.Service, caller protocol.Caller, bio func() (string, error)) *Handler {
	h := &Handler{service: service, caller: caller, bio: bio, mux: http.NewServeMux()}
	for _, route := range h.routes() {
		h.mux.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			if err := route.serve(w, r); err != nil {
				writeError(w, err)
			}
		})
	}
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

func (h *Handler) fill(caller protocol.Caller) protocol.Caller {
	if caller.Env == nil {
		caller.Env = h.caller.Env
	}
	caller.Dir = cmp.Or(caller.Dir, h.caller.Dir)
	return caller
}

func query[T any](r *http.Request, name string, parse func(string) (T, error)) (value T, err error) {
	if text := r.URL.Query().Get(name); text != "" {
		if value, err = parse(text); err != nil {
			err = protocol.Errorf(protocol.Invalid, "%s cannot be %q", name, text)
		}
	}
	return value, err
}

// readJSON takes an empty body for an empty object.
func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	if r.ContentLength > maxBodyBytes {
		return &http.MaxBytesError{Limit: maxBodyBytes}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil || len(body) == 0 {
		return err
	}
	err = json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if refusal, isOurs := errors.AsType[*protocol.Error](err); isOurs {
		return refusal // it is worded for whoever typed the value
	}
	if err != nil {
		return protocol.Errorf(protocol.Invalid, "the body does not fit /api/openapi.json: %v", err)
	}
	return nil
}

func marshal(value any) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func unmarshal(data []byte, into any) error {
	return json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	data, err := marshal(value)
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n'))
}

func wireError(err error) *protocol.Error {
	return &protocol.Error{Code: protocol.CodeOf(err), Message: err.Error()}
}

func writeError(w http.ResponseWriter, err error) {
	if errors.Is(err, context.Canceled) {
		err = protocol.Errorf(protocol.Busy, "a cancel interrupted this request")
	}
	status := http.StatusInternalServerError
	switch protocol.CodeOf(err) {
	case protocol.Invalid, protocol.NoModel:
		status = http.StatusBadRequest
	case protocol.NotFound:
		status = http.StatusNotFound
	case protocol.Locked, protocol.Busy:
		status = http.StatusConflict
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status = http.StatusRequestEntityTooLarge
		err = protocol.Errorf(protocol.Invalid, "a request is at most %d MiB", maxBodyBytes>>20)
	}
	writeJSON(w, status, wireError(err))
}
