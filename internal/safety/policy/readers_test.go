package policy

import (
	"testing"

	"chela/internal/protocol"
)

func TestACommandAsksBeforeItPrintsWhatAsksToBeRead(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"staff/pay.txt", "data/2026/clients.csv", "node_modules/a/i.js", "api/.env", "api/main.go"} {
		f.write(name, "text")
	}
	p := f.load("")
	p.Restrict(
		Restriction{Effect: Ask, Kind: Read, Pattern: "./staff/**"},
		Restriction{Effect: Ask, Kind: Read, Pattern: "clients.csv"},
		Restriction{Effect: Ask, Kind: Read, Pattern: ".env"},
		Restriction{Effect: Deny, Kind: Read, Pattern: "./node_modules/**", ProgramsMayRead: true},
	)
	expect(t, p, in(protocol.WorkspaceWrite), `
		ask cat staff/pay.txt
		ask cat */*.txt
		ask grep -rn salary
		ask grep -rn sub
		ask grep -R salary .
		ask grep -r salary *
		ask rg salary data
		ask rg -t go salary
		ask git grep salary
		ask cd sub && grep -r salary ..
		deny cat node_modules/a/i.js
		allow grep -rn salary sub
		allow grep -rn salary api
		allow grep -n salary *
		allow cd sub && rg salary
		allow ls | rg salary
		allow ls -R`)
}

func TestABlockOnBuildOutputForbidsNoSearch(t *testing.T) {
	f := newFixture(t)
	f.write("node_modules/a/i.js", "")
	f.write("debug.log", "")
	p := f.load("")
	p.Restrict(
		Restriction{Effect: Deny, Kind: Read, Pattern: "./node_modules/**", ProgramsMayRead: true},
		Restriction{Effect: Deny, Kind: Read, Pattern: "*.log", ProgramsMayRead: true},
	)
	expect(t, p, in(protocol.WorkspaceWrite), `
		allow grep -r name .
		allow grep -r name *
		deny cat debug.log`)
}
