package secret

import (
	"strings"
	"testing"
)

const madeByGenerator = "q7Lm2Xv9Kd4Rt8ZpW3nB6"

func TestAPatchOfASecretFileIsMaskedAsThatFile(t *testing.T) {
	for name, masked := range map[string]bool{".env": true, "api/prod.env": true, ".env.example": false, "Makefile": false} {
		patch := "diff --git a/" + name + " b/" + name + "\n--- a/" + name + "\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-MAILER=" + madeByGenerator + "\n-PORT=3000\n"
		want := patch
		if masked {
			want = strings.Replace(patch, madeByGenerator, "[chela-masked:MAILER]", 1)
		}
		if got := NewMasker(nil).Mask(patch); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnEditedLineKeepsItsMask(t *testing.T) {
	const line = ` url = "postgres://app:` + madeByGenerator + `@db/shop"` + "\n"
	const invented = `+other = "postgres://app:hunter2hunter@db/shop"` + "\n"
	diff := "@@ -1 +1,2 @@\n-var" + line + "+const" + line + invented
	want := strings.ReplaceAll(diff, madeByGenerator, "[chela-masked:password]")
	if got := NewMasker(nil).MaskDiff(diff); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMaskedAddressIsNotMaskedAgain(t *testing.T) {
	m := NewMasker(nil)
	const want = "https://[chela-masked:token]@example.com/a.git"
	if got := m.Mask(m.Mask("https://" + madeByGenerator + "@example.com/a.git")); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASecretsFileNeedsNoSecretNames(t *testing.T) {
	if !FileHoldsSecrets(".streamlit/secrets.toml", `mailer = "`+madeByGenerator+`"`) {
		t.Error("a random value in secrets.toml was not learnt")
	}
}

func TestAStreamKnowsWhichFileALongPatchIsOf(t *testing.T) {
	stream := NewMasker(nil).Stream()
	got := stream.Next("diff --git a/.env b/.env\n@@ -1,99 +0,0 @@\n" + strings.Repeat("-PORT=3000\n", 98))
	got += stream.Next("-MAILER="+madeByGenerator+"\n") + stream.Flush()
	if !strings.HasSuffix(got, "-PORT=3000\n-MAILER=[chela-masked:MAILER]\n") {
		t.Errorf("want the last value masked, got %q", got[len(got)-60:])
	}
}
