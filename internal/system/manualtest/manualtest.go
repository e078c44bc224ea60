// Package manualtest holds the manual's figures to the code's, where a limit is
// too long or too large for a test to reach.
package manualtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// States fails unless a page under docs/ has the phrase. The page may write 16000 as 16,000.
func States(t *testing.T, page, format string, figures ...any) {
	t.Helper()
	dir, _ := os.Getwd() // without it, reading the page fails
	root := dir[:max(0, strings.LastIndex(dir, string(filepath.Separator)+"internal"))]
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	plain := regexp.MustCompile(`(\d),(\d{3})`).ReplaceAllString(string(text), "$1$2")
	phrase := fmt.Sprintf(format, figures...)
	if !regexp.MustCompile(`(^|\D)` + regexp.QuoteMeta(phrase) + `(\D|$)`).MatchString(plain) {
		t.Errorf("docs/%s does not say %q", page, phrase)
	}
}
