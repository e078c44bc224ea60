package task

import (
	"fmt"

	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/system/config"
)

// maxNewsLines is how many pieces of news one start tells.
const maxNewsLines = 6

// TakeNews returns what has happened while the user was away, a line each, and forgets what is over.
// What still runs or waits is told only to a person, who can do something about it.
// Nor is a person sent to the conversation that they have just opened.
func TakeNews(home config.Home, opened string, toPerson bool) []string {
	items := news.List(home)
	var lines []string
	for _, item := range items[:min(len(items), maxNewsLines)] {
		line, over := item.Text, true
		if line == "" {
			line, over = describe(home, item.Key)
		}
		if over {
			news.Remove(home, item.Key)
		}
		inView := toPerson && item.Text == "" && item.Key == opened
		if line != "" && !inView && (over || toPerson) {
			lines = append(lines, line)
		}
	}
	if more := len(items) - maxNewsLines; more > 0 && toPerson {
		lines = append(lines, fmt.Sprintf("There are %d more like this; `chela tasks` lists them.", more))
	}
	return lines
}

func describe(home config.Home, id string) (line string, over bool) {
	state, err := Read(home, id)
	if err != nil { // it has been deleted
		return "", true
	}
	t := Of(state.Summary)
	subject := fmt.Sprintf("%q went on without you", words.Shorten(t.Title, 40))
	switch t.Status {
	case Running:
		return fmt.Sprintf("%s and is still running; `chela attach %s` follows it.", subject, id), false
	case Waiting:
		return fmt.Sprintf("%s and waits for an approval; `chela attach %s` shows it.", subject, id), false
	case Status(protocol.Done):
		return fmt.Sprintf("%s and finished; `chela wait %s` prints its report.", subject, id), true
	}
	result, _ := lastResult(state) // without one, the status alone tells
	why := string(t.Status)
	if result.Error != "" {
		why = words.Shorten(result.Error, 200)
	}
	return fmt.Sprintf("%s and did not finish (%s); `chela attach %s` goes on with it.", subject, why, id), true
}
