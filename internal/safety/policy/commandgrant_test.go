package policy

import (
	"slices"
	"testing"

	"chela/internal/protocol"
)

func TestGrantsAreShortHoldNoValuesAndWork(t *testing.T) {
	f := newFixture(t)
	const written = "# mine\nmode: ask\n"
	for command, want := range map[string][]string{
		"curl -H 'Authorization: Bearer abc123' https://x.invalid": {"curl *"},
		"TOKEN=abc123 npm run test -- --key abc123":                {"npm run test *"},
		"python3 - <<END\nkey = 'abc123'\nEND":                     nil,
		"python3 sub/file.txt --key abc123":                        {"python3 sub/file.txt *"},
		"python3 -m pytest -x":                                     {"python3 -m pytest *"},
		"rm -f sub/file.txt":                                       {"rm -f sub/file.txt"},
		"mv sub/file.txt abc123":                                   nil,
		"kill 4242":                                                nil,
		"git --version":                                            {"git --version"},
		"npm --prefix sub test":                                    nil,
		"git lfs push origin main":                                 {"git lfs push *"},
		"go vet ./... && go test ./... | tail":                     {"go vet *", "go test *", "tail *"},
		"mysql -pabc123 app":                                       nil,
		"mysql app":                                                {"mysql app"},
		"gh pr view 12":                                            {"gh pr view *"},
		"git push https://u:abc123@x.invalid/r.git":                {"git push *"},
		"git push --force":                                         nil,
		"ssh host uptime":                                          nil,
		"git config --global a.b c":                                nil,
		"make && git push":                                         nil,
		"echo $TOKEN":                                              nil,
		"rm -rf .git":                                              nil,
	} {
		p, s := f.load(written), in(protocol.AskFirst)
		d := p.Decide(s, run(command))
		var got []string
		for _, grant := range d.Grants {
			got = append(got, grant.Pattern)
		}
		if d.Effect != Ask || !slices.Equal(got, want) {
			t.Errorf("%s: %s with %q, want %q", command, d.Effect, got, want)
		}
		if want == nil {
			continue
		}
		if err := Save(f.places.Home, d.Grants); err != nil {
			t.Fatal(err)
		}
		saved, err := Load(f.places, f.env, false, nil)
		if err != nil || saved.File.Mode != protocol.AskFirst || saved.Decide(s, run(command)).Effect != Allow {
			t.Errorf("%s: the saved rule does not hold: %v", command, err)
		}
		if s.Grants = d.Grants; p.Decide(s, run(command)).Effect != Allow {
			t.Errorf("%s: the conversation's rule does not hold", command)
		}
	}
	if d := f.load("").Decide(in(protocol.WorkspaceWrite), Action{Kind: Command, Target: "python3 x.py", Unsandboxed: true}); d.Grants != nil {
		t.Errorf("an interpreter would leave the sandbox for good: %v", d.Grants)
	}
}
