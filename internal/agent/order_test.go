package agent

import "testing"

func TestOnlyASureOrderIsOne(t *testing.T) {
	for request, want := range map[string]bool{
		"Delete the file old.log.":                      true,
		"please fix calc.py":                            true,
		"In config.yaml, change the timeout to 90":      true,
		"greet.py fails. Fix it.":                       true,
		"Make a copy of a.txt.":                         true,
		"Show me the difference between copy and move":  false,
		"Is it safe to archive and delete a.txt":        false,
		"make test fails":                               false,
		"Build is red.":                                 false,
		"which files would make clean delete":           false,
		"how do I create a branch and delete the old":   false,
		"In this folder, what's safe to move or delete": false,
		"explain fetch and merge":                       false,
		"Don't change anything, and remove nothing":     false,
		"Delete old.log?":                               false,
		"the size of old.log":                           false,
		"wofür ist old.log":                             false,
		"thanks":                                        false,
		"":                                              false,
	} {
		if got := isOrder(request); got != want {
			t.Errorf("%q: got %t, want %t", request, got, want)
		}
	}
}
