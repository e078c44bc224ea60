package telemetry

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/system/config"
)

func TestTheVariablesDecideWhichShareOfTracesIsKept(t *testing.T) {
	const parent = "TRACEPARENT=00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-"
	for variables, want := range map[string]float64{
		"":                               1,
		"OTEL_SDK_DISABLED=TRUE":         0,
		"OTEL_TRACES_EXPORTER=none":      0,
		"OTEL_TRACES_SAMPLER=always_off": 0,
		"OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0.25": 0.25,
		parent + "00": 0,
		parent + "00 OTEL_TRACES_SAMPLER=always_on":              1,
		parent + "01 OTEL_TRACES_SAMPLER=parentbased_always_off": 1,
	} {
		tracer, err := New(strings.Fields(variables), "1", nil)
		got := 0.0
		if tracer != nil {
			got = tracer.share
		}
		if err != nil || got != want {
			t.Errorf("%q keeps %v (%v), want %v", variables, got, err, want)
		}
	}
}

func TestTheExportersVariablesForTracesWinAndReachTheRequest(t *testing.T) {
	arrived := make(chan string, 1)
	collector := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		unpacked, err := gzip.NewReader(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		body, _ := io.ReadAll(unpacked)
		arrived <- strings.Join([]string{r.URL.Path, r.Header.Get("Content-Encoding"), r.Header.Get("Team"), string(body)}, " ")
	}))
	defer collector.Close()
	authority := filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	const prefix = "OTEL_EXPORTER_OTLP_"
	s, err := readSettings(config.Env{
		prefix + "ENDPOINT=" + collector.URL + "/all", prefix + "TRACES_ENDPOINT=" + collector.URL + "/own",
		prefix + "HEADERS=team=all", prefix + "TRACES_HEADERS=team=own",
		prefix + "COMPRESSION=gzip", prefix + "CERTIFICATE=" + authority, prefix + "TIMEOUT=60000",
	}, "1")
	if err == nil {
		err = delivery{To: s.destination, Body: []byte("spans")}.send()
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, want := <-arrived, "/own gzip own spans"; got != want || s.destination.Timeout != time.Minute {
		t.Errorf("got %q within %s, want %q within a minute", got, s.destination.Timeout, want)
	}
}
