package policy

import (
	"strings"
	"testing"

	"chela/internal/protocol"
)

func outside(command string) Action { return Action{Kind: Command, Target: command, Unsandboxed: true} }

func TestAGrantToLeaveTheSandboxReachesThroughTheVerb(t *testing.T) {
	f := newFixture(t)
	f.write("query.sql", "")
	p := f.load("")
	for command, want := range map[string]string{
		"docker volume ls -q":                         "docker volume ls *",
		"docker ps":                                   "docker ps *",
		"docker compose up -d":                        "docker compose up *",
		"docker compose -f x.yml up":                  "docker compose -f x.yml up",
		"docker volume rm scratch":                    "docker volume rm scratch",
		"docker exec web git push":                    "docker exec web git push",
		"gcloud projects list":                        "gcloud projects list *",
		"gcloud run services describe web":            "gcloud run services describe *",
		"gcloud projects --help":                      "gcloud projects --help",
		"aws logs describe-log-groups":                "aws logs describe-log-groups *",
		"gh run list":                                 "gh run list *",
		"gh pr create --fill":                         "gh pr create *",
		"gh api repos/me/app/issues --jq '.[].title'": "gh api repos/me/app/issues --jq '.[].title'",
		"gh api -H 'Authorization: Bearer abc' user":  "",
		"terraform state list":                        "terraform state list *",
		"npm test":                                    "npm test *",
		"npm owner ls":                                "npm owner ls *",
		"pytest -x":                                   "pytest *",
		"crontab -l":                                  "crontab -l",
		"crontab query.sql":                           "",
		"psql app -c 'select count(1) from users'":    "psql app -c 'select count(1) from users'",
		"psql app -c 'select * from users'":           "",
		"psql app --file=query.sql":                   "",
		"psql app < query.sql":                        "",
		"psql postgres://me:abc@db/app -c 'select 1'": "",
		"unheard-of status":                           "unheard-of status *",
		"unheard-of deploy staging":                   "unheard-of deploy staging",
	} {
		var got []string
		for _, grant := range p.Decide(in(protocol.WorkspaceWrite), outside(command)).Grants {
			got = append(got, grant.Pattern)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: offers %q, want %q", command, got, want)
		}
	}
}

// approved loads the rules after an "always" for a command outside the sandbox.
func (f *fixture) approved(command string) *Policy {
	f.t.Helper()
	d := f.load("").Decide(in(protocol.WorkspaceWrite), outside(command))
	if err := Save(f.places.Home, d.Grants); err != nil {
		f.t.Fatal(err)
	}
	p, err := Load(f.places, f.env, false, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return p
}

func TestAnExactGrantCoversNoOtherInput(t *testing.T) {
	expect(t, newFixture(t).approved("psql app"), in(protocol.WorkspaceWrite), `
		allow-outside psql app | tail -n 1
		allow echo drop table t | psql app
		allow psql app <<< 'drop table t'
		allow psql app -c 'drop table t'`)
}

func TestAStatementFromAFileOrAPipeGetsNoRule(t *testing.T) {
	p := newFixture(t).load("")
	for _, command := range []string{"psql app < sub/file.txt", "cat sub/file.txt | psql app", "psql app -f sub/file.txt"} {
		if d := p.Decide(in(protocol.AskFirst), run(command)); d.Effect != Ask || d.Grants != nil {
			t.Errorf("%s: got %+v, want a question without a rule", command, d)
		}
	}
}

func TestAGrantToLeaveTheSandboxHoldsInItsProjectAlone(t *testing.T) {
	f := newFixture(t)
	expect(t, f.approved("npm test"), in(protocol.WorkspaceWrite), "allow-outside npm test -- --watch=false")
	f.places.Workspace = f.path("~/other")
	f.places.Root = f.places.Workspace
	other, err := Load(f.places, f.env, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	if d := other.Decide(in(protocol.WorkspaceWrite), outside("npm test")); d.Effect != Ask {
		t.Errorf("in another project: %+v, want a question", d)
	}
}

func TestAProjectsGrantHoldsInItsWorktrees(t *testing.T) {
	f := newFixture(t)
	checkout, err := f.approved("npm test").InCheckout(f.path("~/tree"), f.path("~/tree"), false)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, checkout, in(protocol.WorkspaceWrite), "allow-outside npm test")
}

func TestWithoutASandboxEveryGrantBelongsToItsProject(t *testing.T) {
	f := newFixture(t)
	grants := f.load("").Decide(Situation{}, run("npm test")).Grants
	want := Rule{List: terminalAllow, Pattern: "npm test *", Project: f.places.Root}
	if len(grants) != 1 || grants[0] != want {
		t.Errorf("offers %v, want %v", grants, want)
	}
}

func TestWideRulesKeepTheirMeaningAndAreNamed(t *testing.T) {
	p := newFixture(t).load(`terminal:
  unsandboxed: ["gh api *", "docker volume *", "psql *", "npm test *", "gh pr view *", "git push *", "crontab -l"]
  always_allow: ["make *", "gh *", "*"]`)
	expect(t, p, in(protocol.WorkspaceWrite), "allow-outside docker volume rm x\nallow-outside npm test")
	var got []string
	for _, note := range p.WideRules() {
		got = append(got, strings.Split(note, `"`)[1])
	}
	if want := "gh api *, docker volume *, psql *, npm test *, gh *"; strings.Join(got, ", ") != want {
		t.Errorf("named %q, want %s", got, want)
	}
}

func TestInTheSandboxACdIntoAKnownFolderSucceeds(t *testing.T) {
	p := newFixture(t).load("")
	const scratch = "mkdir t; cd t; touch x; cd ..; rm -rf t"
	expect(t, p, in(protocol.WorkspaceWrite), "allow "+scratch+`
		allow cd sub; make; cd ..; rm -rf build
		allow mkdir -p a/b⏎cd a/b⏎cd ../..⏎rm -rf a
		allow git clone https://example.invalid/x.git; cd x; make; cd ..; rm -rf x
		ask cd missing; cd ..; rm -rf t
		ask rm -rf sub; cd sub; cd ..; rm -rf t
		ask rm -rf s*; cd sub; cd ..; rm -rf t`)
	if d := p.Decide(in(protocol.WorkspaceWrite), outside(scratch)); d.Rule != "built-in: outside delete" {
		t.Errorf("outside the sandbox: %+v, want the delete to ask", d)
	}
}
