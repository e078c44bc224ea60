package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/system/safefile"
)

// The variables that name further certificate authorities, as OpenSSL spells them.
const (
	certFileVariable = "SSL_CERT_FILE"
	certDirVariable  = "SSL_CERT_DIR"
)

// TLS trusts the system's certificate authorities and those that this environment
// names. Go reads these variables too, but only the process's own, and not on
// macOS or Windows: that would miss the home's .env and a daemon's callers.
func (e Env) TLS() (*tls.Config, error) {
	if !e.namesAuthorities() {
		return &tls.Config{}, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if path := e.Get(certFileVariable); path != "" {
		if err := addAuthorities(pool, e.expandHome(path)); err != nil {
			return nil, &Error{Path: certFileVariable, Message: err.Error()}
		}
	}
	for _, dir := range filepath.SplitList(e.Get(certDirVariable)) {
		dir = e.expandHome(dir)
		// Such a list often names folders of other systems, and files that are no certificates.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			_ = addAuthorities(pool, filepath.Join(dir, entry.Name()))
		}
	}
	return &tls.Config{RootCAs: pool}, nil
}

func (e Env) namesAuthorities() bool {
	return e.Get(certFileVariable) != "" || e.Get(certDirVariable) != ""
}

// expandHome does for a path in a .env file what a shell would have done.
func (e Env) expandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path
	}
	return filepath.Join(e.userHome(), rest)
}

// with adds an entry of the home's .env. The programs that inherit an authority's path would not know a ~ in it.
func (e Env) with(entry string) Env {
	if name, value, _ := strings.Cut(entry, "="); name == certFileVariable || name == certDirVariable {
		entry = name + "=" + e.expandHome(value)
	}
	return append(e, entry)
}

// addAuthorities reads PEM, or the binary form that Windows exports as .cer.
func addAuthorities(pool *x509.CertPool, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if pool.AppendCertsFromPEM([]byte(safefile.Text(data))) {
		return nil
	}
	certificate, err := x509.ParseCertificate(data)
	if err != nil {
		return fmt.Errorf("%s holds no certificate", path)
	}
	pool.AddCert(certificate)
	return nil
}

// Trusting makes a new transport trust what TLS does, and makes its error for
// an unknown authority name the setting. Every HTTP client that leaves the machine uses it.
func (e Env) Trusting(base *http.Transport) http.RoundTripper {
	t := &trustingTransport{Transport: base}
	if !e.namesAuthorities() {
		return t
	}
	base.TLSClientConfig = &tls.Config{}
	base.ForceAttemptHTTP2 = true // a TLS configuration would switch it off
	t.loadAuthorities = sync.OnceValue(func() error {
		trusted, err := e.TLS()
		if err != nil {
			return err
		}
		base.TLSClientConfig.RootCAs = trusted.RootCAs
		return nil
	})
	return t
}

type trustingTransport struct {
	*http.Transport
	// loadAuthorities waits for the first use of TLS, as it takes milliseconds. It may be nil.
	loadAuthorities func() error
}

func (t *trustingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.loadAuthorities != nil && t.usesTLS(request) {
		if err := t.loadAuthorities(); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, &tls.CertificateVerificationError{Err: err} // which callers know not to retry
		}
	}
	response, err := t.Transport.RoundTrip(request)
	return response, ExplainAuthority(err)
}

func (t *trustingTransport) usesTLS(request *http.Request) bool {
	if request.URL.Scheme == "https" {
		return true
	}
	if t.Proxy == nil {
		return false
	}
	proxy, _ := t.Proxy(request) // the transport reports a bad one
	return proxy != nil && proxy.Scheme == "https"
}

// ExplainAuthority adds the remedy to an error that says that a certificate's issuer is not trusted.
func ExplainAuthority(err error) error {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return err
	}
	// macOS and Windows have errors of their own for an unknown issuer, so rule out the other causes.
	_, wrongHost := errors.AsType[x509.HostnameError](failure.Err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](failure.Err)
	if wrongHost || invalid {
		return err
	}
	return fmt.Errorf("%w. If your company has a certificate authority of its own, set %s to its certificate's file, in the environment or in ~/.chela/.env", err, certFileVariable)
}

// WithNetworkSettings is env with the proxy and the authorities of the home's .env, and none of its keys.
func WithNetworkSettings(home Home, env Env) Env {
	dotEnv, _ := readDotEnv(home) // loading the settings reports a bad file
	env = slices.Clip(env)
	for _, entry := range dotEnv {
		name, _, _ := strings.Cut(entry, "=")
		switch strings.ToUpper(name) {
		case certFileVariable, certDirVariable, "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY":
			if env.Get(name) == "" {
				env = env.with(entry)
			}
		}
	}
	return env
}
