package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// PublicAddress is PublicURL as a browser spells an Origin, or nil if that is not set.
func (w Web) PublicAddress() (*url.URL, error) {
	text := strings.ToLower(strings.TrimSpace(w.PublicURL))
	if text == "" {
		return nil, nil
	}
	address, err := parseWithScheme(text)
	switch {
	case err != nil || address.Hostname() == "":
		return nil, errors.New("must be an address such as https://chela.example.com")
	case address.Scheme != "https":
		return nil, errors.New("must start with https://; over plain HTTP anyone on the network could take over the page")
	case strings.Trim(address.Path, "/") != "" || address.RawQuery != "" || address.User != nil:
		return nil, fmt.Errorf("must be a host alone, without a path: https://%s", address.Host)
	}
	return &url.URL{Scheme: "https", Host: strings.TrimSuffix(address.Host, ":443")}, nil
}

// IsWebAddress reports whether text is an http or https address. Its scheme may be left out.
func IsWebAddress(text string) bool {
	address, err := parseWithScheme(strings.TrimSpace(text))
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func parseWithScheme(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	return url.Parse(text)
}

// SameHost reports whether two URLs share their scheme, host and port.
func SameHost(a, b string) bool {
	if a == b {
		return true
	}
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && first.Host != "" &&
		first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}
