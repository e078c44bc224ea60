package market

import (
	"strings"
	"testing"
)

func TestARangePicksTheNewestVersionInIt(t *testing.T) {
	var offered listing
	for v := range strings.FieldsSeq("0.0.3 0.0.4 0.1.0 0.1.5 0.2.0 v1.0 1.2.3 1.2.10 1.3.0+build 2.0.0 2.1.0-beta.2 2.1.0-beta.10 nightly") {
		offered.Versions = append(offered.Versions, release{Version: v})
	}
	for within, want := range map[string]string{
		"": "2.0.0", "*": "2.0.0", "1.2.3": "1.2.3", "=v1.0.0": "v1.0", "1.2": "1.2.10", "1.x": "1.3.0+build",
		"^1.2": "1.3.0+build", "^0.1": "0.1.5", "^0.0.3": "0.0.3", "^0": "0.2.0", "~1.2.3": "1.2.10", "~1": "1.3.0+build",
		">=1 <2": "1.3.0+build", ">= 1, < 1.2": "v1.0", "<=1.2": "1.2.10", ">1": "2.0.0", "!=2": "1.3.0+build",
		"0.1 - 1.2": "1.2.10", "^0.1 || ^0.2": "0.2.0", "^2.1.0-beta.1": "2.1.0-beta.10",
		">2": "no version", "^3": "no version", "one": "no version range", ">": "no version range", "<>1": "no version range", "1.2.3.4": "no version range",
	} {
		got, err := offered.best(within)
		if got.Version != want && (err == nil || !strings.HasPrefix(want, "no ") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q, %v; want %s", within, got.Version, err, want)
		}
	}
}

func TestOnlyAFullVersionIsPublished(t *testing.T) {
	for text, want := range map[string]bool{"1.0.0": true, "1.0.0-rc.1+7": true, "1.0": false, "v1.0.0": false, "01.0.0": false, "1.0.0+../x": false, "": false} {
		if got := isFullVersion(text); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
