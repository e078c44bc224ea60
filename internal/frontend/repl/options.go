package repl

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/protocol"
)

// pick offers a reply's choices, and returns the line to run next, if any.
func (r *repl) pick(ctx context.Context, options []protocol.Option) (next string, err error) {
	if !r.open.Interactive {
		r.text(listCommands(options))
		return "", nil
	}
	numbers := numbersOf(options)
	var rows [][]string
	for i, option := range options {
		rows = append(rows, []string{fmt.Sprintf("%3s", numbers[i]), styled.OneLine(option.Label), styled.OneLine(option.Detail)})
	}
	r.text(inColumns(rows))
	for {
		line, err := r.console.read(ctx, "number, or Enter for none: ", true)
		if err != nil || line == "" || client.IsCommand(line) {
			return line, ctx.Err()
		}
		if i := slices.Index(numbers, line); i >= 0 {
			return options[i].Value, nil
		}
	}
}

// numbersOf gives each choice the number that picks it. Choices that have numbers
// of their own, as turns do, keep them, so that 3 never means anything but turn 3.
func numbersOf(options []protocol.Option) []string {
	var own, places []string
	for i, option := range options {
		places = append(places, strconv.Itoa(i+1))
		argument := option.Value[strings.LastIndexByte(option.Value, ' ')+1:]
		if _, err := strconv.Atoi(argument); err == nil && !slices.Contains(own, argument) {
			own = append(own, argument)
		}
	}
	if len(own) == len(options) {
		return own
	}
	return places
}

// listCommands shows choices where nobody can pick one: each as the command that takes it.
func listCommands(options []protocol.Option) string {
	var rows [][]string
	for _, option := range options {
		row := []string{styled.OneLine(option.Value)}
		if !strings.HasSuffix(option.Value, option.Label) {
			row = append(row, styled.OneLine(option.Label))
		}
		rows = append(rows, append(row, styled.OneLine(option.Detail)))
	}
	return inColumns(rows)
}

func inColumns(rows [][]string) string {
	const widest = 40 // a longer cell pushes only the rest of its own row
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(styled.Width(cell), widest))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += cell + strings.Repeat(" ", 2+max(0, widths[i]-styled.Width(cell)))
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}
