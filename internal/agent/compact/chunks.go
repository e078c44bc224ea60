package compact

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/format/words"
	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/store/history"
)

// maxChunks bounds the calls for a history that does not fit in one. It comes to about 40 windows.
const maxChunks = 100

// A chunk is as much of a transcript as one call takes.
type chunk struct {
	// first is the index of the entry in which it starts.
	first int
	text  string
}

// splitTranscript cuts the entries into chunks of at most so many tokens, and leaves nothing out.
func splitTranscript(entries []protocol.Entry, budget int) []chunk {
	var chunks []chunk
	var text strings.Builder
	first := 0
	used := 0
	for i, e := range entries {
		for rest := history.Transcript(e); rest != ""; {
			// No token is shorter than two bytes, so such a piece always fits.
			piece := words.Head(rest, 2*budget)
			rest = rest[len(piece):]
			tokens := llm.EstimateText(piece)
			if used > 0 && used+tokens > budget {
				chunks = append(chunks, chunk{first, text.String()})
				text.Reset()
				first = i
				used = 0
			}
			text.WriteString(piece)
			used += tokens
		}
	}
	return append(chunks, chunk{first, text.String()})
}

// inChunks folds a transcript into a summary, piece by piece from the oldest.
// What is too old for maxChunks, or left over after a failure, is digested.
func (j *job) inChunks(ctx context.Context, entries []protocol.Entry, question string, limit int) string {
	chunks := splitTranscript(entries, j.room/2)
	summary := ""
	if len(chunks) > maxChunks {
		chunks = chunks[len(chunks)-maxChunks:]
		j.unread = max(chunks[0].first, 1)
		summary = digest(entries[:j.unread], limit)
	}
	for i, part := range chunks {
		text := "<transcript>\n" + part.text + "</transcript>\n" + question
		if summary != "" {
			text = "Summary of what came before:\n" + summary + "\n\n" + text
		}
		next, _ := j.call(ctx, j.fixed+llm.EstimateText(text), protocol.UserText(text)) // any failure ends in the digest
		if next == "" && i == 0 {
			return ""
		}
		if next == "" {
			left := entries[part.first:]
			j.unread = min(j.unread+len(left), len(entries))
			return words.Ends(summary, limit/2) + "\n" + digest(left, limit/2)
		}
		summary = words.Ends(next, limit)
	}
	return summary
}

// reportUnread says so if the model summarised only a part of the replaced messages.
func (j *job) reportUnread(replaced int) error {
	if j.unread == 0 || j.Notify == nil {
		return nil
	}
	return j.Notify(fmt.Sprintf("The model could not read %d of the %d older messages for its summary, which has at most a list of their steps. "+
		"The log keeps them all.", j.unread, replaced))
}
