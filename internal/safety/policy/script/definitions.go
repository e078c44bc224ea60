package script

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A Function is one that a script defines, with its body as it is written.
type Function struct{ Name, Body string }

// Definitions lists a script's outermost functions, and the words of each array as they are written.
// A script that is too long, or does not parse, has none.
func Definitions(code string) (functions []Function, arrays []string) {
	if len(code) > maxBytes || !strings.Contains(code, "(") && !strings.Contains(code, "function") {
		return nil, nil
	}
	file, err := syntax.NewParser().Parse(depthLimitedReader{strings.NewReader(code)}, "")
	if err != nil {
		return nil, nil
	}
	var functionEnd syntax.Pos
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil && node.End().Offset() > functionEnd.Offset() {
				functionEnd = node.End()
				functions = append(functions, Function{node.Name.Value, code[node.Body.Pos().Offset():functionEnd.Offset()]})
			}
		case *syntax.ArrayExpr:
			arrays = append(arrays, code[node.Lparen.Offset()+1:node.Rparen.Offset()])
		}
	}
	return functions, arrays
}
