package task

import (
	"strings"

	"chela/internal/protocol"
	"chela/internal/store/session"
)

// FindApproval returns the conversation whose waiting approval has an id. The id
// of the conversation will do too. For one that waits no more, the error says why.
func FindApproval(store session.Store, id string) (session.State, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	conversation, _, exact := strings.Cut(id, "-")
	state, err := store.Read(conversation)
	if protocol.CodeOf(err) == protocol.NotFound {
		return state, protocol.Errorf(protocol.NotFound, "there is no approval %q; `chela approvals` lists those that wait", id)
	}
	if err != nil || state.Waiting != nil && (!exact || state.Waiting.ID == id) {
		return state, err
	}
	why := "nothing waits in conversation " + state.ID
	if exact {
		why = "approval " + id + " " + fateOf(store, state.ID, id)
	}
	if state.Waiting != nil {
		why += "; the conversation now waits for " + state.Waiting.ID
	} else if state.Outcome == protocol.Interrupted {
		why += "; `chela attach " + state.ID + "` goes on with the task"
	}
	return state, protocol.Errorf(protocol.NotFound, "%s", why)
}

func fateOf(store session.Store, conversation, id string) string {
	for e, err := range store.Events(conversation, 0) {
		if err != nil || e.Answer == nil || e.Answer.ID != id {
			continue
		}
		at := e.Time.UTC().Format("2006-01-02T15:04:05Z")
		switch {
		case e.Answer.Lapsed:
			return "lapsed at " + at + ", because its call was stopped or had changed"
		case e.Answer.Choice == protocol.Refuse:
			return "was already refused at " + at
		}
		return "was already approved at " + at
	}
	return "does not exist"
}
