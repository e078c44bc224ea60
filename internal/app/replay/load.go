package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/safefile"
)

// A take is the recording of one conversation.
type take struct {
	start
	// format is the version of the recording.
	format  int
	earlier []protocol.Event
	turns   []*turn
	// agents are the calls of each sub-agent, in the order in which they began.
	agents [][]*call
	// torn says that the file ends in the middle of a line.
	torn bool
}

// cut says where the take stops, if that is in the middle of a turn or of a line.
func (t *take) cut() *Divergence {
	at, inTurn := &Divergence{Turn: 1, Step: 1, What: "the recording is cut short, so the rest of the run cannot be compared"}, false
	if len(t.turns) > 0 {
		last := t.turns[len(t.turns)-1]
		at.Turn, at.Step, inTurn = last.opening[0].Turn, max(len(last.steps), 1), last.end == nil
	}
	if inTurn || t.torn {
		return at
	}
	return nil
}

// A turn is what happened from the end of the last one to the end of this.
type turn struct {
	// before is the framing, and what the user did between turns.
	before, opening []protocol.Event
	steps           []*step
	// goal is the command that had to pass, if there was one.
	goal string
	// end is nil where the recording stops in the middle.
	end *protocol.Result
}

// A step is a model call, and the events up to the next.
type step struct {
	*call
	after []protocol.Event
}

// load reads a recording. With localise set, it rewrites the text of each conversation.
func load(data []byte, localise func(start, string) string) ([]*take, error) {
	text := []byte(safefile.Text(data))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), codec())
	var takes []*take
	var f folder
	for {
		raw, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		}
		if errors.Is(err, io.ErrUnexpectedEOF) && len(takes) > 0 { // a kill tears the last line
			f.torn = true
			break
		}
		var l line
		if err == nil {
			l, err = decodeLine(raw)
		}
		if err == nil && l.Start != nil {
			f = folder{take: &take{start: *l.Start, format: l.V}, next: &turn{}, agents: map[string]int{}}
			takes = append(takes, f.take)
		}
		if len(takes) == 0 && l.V <= version && (err == nil || !bytes.Contains(raw, []byte(`"start"`))) {
			return nil, errors.New("not a recording; make one with --record")
		}
		if err == nil {
			edited := f.check(l)
			if localise != nil {
				l, err = decodeLine([]byte(localise(f.start, string(raw))))
			}
			if l.Call != nil {
				l.Call.edited = edited
			}
		}
		if err != nil {
			before := text[:decoder.InputOffset()]
			if raw == nil {
				before = text[:len(text)-len(bytes.TrimLeft(text[len(before):], " \t\r\n"))]
			}
			return nil, fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
		}
		f.add(l)
	}
	if !slices.ContainsFunc(takes, func(t *take) bool { return len(t.turns) > 0 }) {
		return nil, errors.New("the recording holds no turn")
	}
	return takes, nil
}

func decodeLine(raw []byte) (l line, err error) {
	if err = json.Unmarshal(raw, &l, codec()); l.V > version {
		return l, session.ErrNewerFormat
	} else if err != nil {
		return l, err
	}
	if l.Event != nil {
		*l.Event, err = reread(*l.Event)
	}
	if err == nil && l.Call != nil {
		err = l.Call.checkAndUpgrade(l.V)
	}
	return l, err
}

// reread passes an event through the log's own reader, which knows what a whole one is, and upgrades an old one.
func reread(e protocol.Event) (protocol.Event, error) {
	text, err := session.Encode(&e)
	if err != nil {
		return e, err
	}
	return session.Decode(text)
}

func (c *call) checkAndUpgrade(format int) error {
	if c.Keep < 0 || (c.Answer == nil) == (c.Failure == nil) {
		return errors.New("not a whole model call")
	}
	messages := slices.Clone(c.Added)
	if c.Answer != nil {
		messages = append(messages, c.Answer.Message)
	}
	for _, m := range messages {
		if _, err := reread(protocol.Event{V: protocol.Version, Seq: 1, Type: protocol.EventUser, User: &protocol.User{Message: m}}); err != nil {
			return err
		}
		if format == 1 && m.Role == protocol.RoleUser {
			session.UpgradeMessage(m)
		}
	}
	return nil
}

// A folder sorts the lines of one take into its turns.
type folder struct {
	*take
	// next is the turn that lines go to; it has begun once it has an opening.
	next   *turn
	prefix string
	// lastTurn is the highest number so far.
	lastTurn int
	goal     string
	// inEarlierTurn says that a turn from before the recording has not ended, as when it waited for an approval.
	inEarlierTurn bool
	agents        map[string]int
}

// check says whether a call's hashes no longer fit what the recording holds.
func (f *folder) check(l line) bool {
	if l.Event != nil && l.Event.Prefix != nil {
		f.prefix = prefixHash(l.Event.Prefix.System(), l.Event.Prefix.Tools)
	}
	c := l.Call
	return c != nil && (c.Messages != hash(showMessages(c.Added)) || c.Purpose == "task" && c.Prefix != f.prefix)
}

func (f *folder) add(l line) {
	t, e := f.next, l.Event
	opens := e != nil && e.User != nil && e.Turn > f.lastTurn
	if opens {
		f.lastTurn = e.Turn
		t.goal = f.goal
	}
	if e != nil && e.Options != nil {
		f.goal = e.Options.Until
	}
	switch {
	case e != nil && isBookkeeping(e):
	case e != nil && (l.Type == typeEarlier || f.inEarlierTurn):
		f.earlier = append(f.earlier, *e)
		f.inEarlierTurn = (f.inEarlierTurn || opens) && e.TurnEnd == nil
	case l.Call != nil && l.Call.Agent != "":
		if _, known := f.agents[l.Call.Agent]; !known {
			f.agents[l.Call.Agent] = len(f.take.agents)
			f.take.agents = append(f.take.agents, nil)
		}
		i := f.agents[l.Call.Agent]
		f.take.agents[i] = append(f.take.agents[i], l.Call)
	case l.Call != nil:
		// Each request is stored as a change to the one before, so also those between turns count.
		if t.steps = append(t.steps, &step{call: l.Call}); t.opening == nil {
			t.steps[len(t.steps)-1].Purpose = betweenTurns
		}
	case e == nil:
	case e.TurnEnd != nil && t.opening != nil:
		t.end, f.next = e.TurnEnd, &turn{}
	case t.opening == nil && !opens:
		t.before = append(t.before, *e)
	case len(t.steps) == 0 || t.steps[len(t.steps)-1].Purpose == betweenTurns:
		if t.opening == nil {
			f.turns = append(f.turns, t)
		}
		t.opening = append(t.opening, *e)
	default:
		last := t.steps[len(t.steps)-1]
		last.after = append(last.after, *e)
	}
}

// isBookkeeping reports an event that a replay leaves out. Above all, a recording must not bring rights with it.
func isBookkeeping(e *protocol.Event) bool {
	switch e.Type {
	case protocol.EventOptions, protocol.EventGrant, protocol.EventQueued, protocol.EventWithdrawn, protocol.EventHandover:
		return true
	}
	return false
}

// betweenTurns is the purpose of a call that a command made, such as /compact.
const betweenTurns = "command"

func (t *turn) events() []protocol.Event {
	events := slices.Clone(t.opening)
	for _, s := range t.steps {
		events = append(events, s.after...)
	}
	return events
}

// apply returns a call's whole request, given the one before.
func (c *call) apply(previous []*protocol.Message) []*protocol.Message {
	return append(previous[:min(c.Keep, len(previous))], c.Added...)
}

// moved rewrites the paths under one folder as paths under another.
func moved(text, from, to string) string {
	if from == to || len(from) < 2 || !strings.Contains(text, from) {
		return text
	}
	return regexp.MustCompile(regexp.QuoteMeta(from)+`(?:[^\w.-]|\.\W|\.$|$)`).ReplaceAllStringFunc(text, func(match string) string {
		return to + match[len(from):]
	})
}
