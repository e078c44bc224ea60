package wire

import (
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/system/parallel"
)

// A transcript keeps the bytes of the last request, so that the next marshals
// only what is new. Bytes that a request was given are never written again.
type transcript struct {
	codec    Codec
	traits   Traits
	settings Settings
	origin   string

	mu     sync.Mutex
	system string
	tools  []protocol.ToolSpec
	// head opens the body and its list of messages; headHasItems says that it puts a message into that list.
	head         []byte
	headHasItems bool
	exchanges    []encodedExchange
	// messages are those that the exchanges were made from.
	messages []*protocol.Message
	// ids maps each call id in the body to the index of its exchange.
	ids map[string]int
}

// An encodedExchange is an Exchange as it goes into a body.
type encodedExchange struct {
	Exchange
	// plain is what is sent, and marked the same with a cache mark while the exchange needs one.
	plain, marked []byte
	// end counts the messages, and checksum covers the body, up to and including this exchange.
	end      int
	checksum uint32
}

// markedExchanges is how many exchanges get a cache mark: the newest, and the
// one that ended the last request, since a mark looks back only 20 blocks.
const markedExchanges = 2

// encode returns a request's body in pieces, and the checksum of all but its tail.
func (t *transcript) encode(req *llm.Request) ([][]byte, uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tools := req.Tools
	if req.ForbidTools && (t.traits.NoToolChoice || t.settings.NoTools) {
		tools = nil
	}
	if t.head == nil || req.System != t.system || !slices.EqualFunc(tools, t.tools, protocol.ToolSpec.Equal) {
		t.restart(req.System, tools)
	}
	t.rewind(req.Messages)
	kept := len(t.exchanges)
	for len(t.messages) < len(req.Messages) || len(t.exchanges) == 0 {
		t.appendExchange(req.Messages[len(t.messages):])
	}
	t.marshalFrom(kept)

	body := make([][]byte, 0, len(t.exchanges)+2)
	body = append(body, t.head)
	for i := range t.exchanges {
		body = append(body, t.bytesOf(i))
	}
	body = append(body, t.tail(req))
	return body, t.checksumBefore(len(t.exchanges))
}

func (t *transcript) restart(system string, tools []protocol.ToolSpec) {
	t.system = system
	t.tools = slices.Clone(tools)
	t.exchanges = nil
	t.messages = nil
	t.ids = map[string]int{}

	tools = objectSchemas(tools)
	if t.settings.NoTools {
		system += describeTools(tools)
		tools = nil
	}
	if isBlank(system) {
		system = ""
	}
	members, items := t.codec.Head(system, tools)
	if len(members) > 0 {
		members = append(members, ',')
	}
	t.head = slices.Concat[[]byte]([]byte("{"), members, Marshal(t.traits.List), []byte(":["), items)
	t.headHasItems = len(items) > 0
}

// tail closes the list of messages, and then the body.
func (t *transcript) tail(req *llm.Request) []byte {
	call := Call{MaxTokens: req.MaxTokens, CacheKey: req.CacheKey}
	switch {
	case len(req.Tools) == 0, t.settings.NoTools:
	case req.ForbidTools:
		call.Tools = NoTool
	case req.RequireTool && !t.settings.NoRequiredTool:
		call.Tools = SomeTool
		call.Offered = objectSchemas(req.Tools)
	}
	members := t.codec.Tail(call)
	if len(members) == 0 {
		return []byte("]}")
	}
	return slices.Concat[[]byte]([]byte("],"), members, []byte("}"))
}

func (t *transcript) checksumBefore(index int) uint32 {
	if index == 0 {
		return crc32.ChecksumIEEE(t.head)
	}
	return t.exchanges[index-1].checksum
}

// rewind drops each exchange that the new messages change or add to.
func (t *transcript) rewind(messages []*protocol.Message) {
	shared := 0
	for shared < len(messages) && shared < len(t.messages) && messages[shared] == t.messages[shared] {
		shared++
	}
	kept := len(t.exchanges)
	keptMessages := 0
	for ; kept > 0; kept-- {
		end := t.exchanges[kept-1].end
		if end <= shared && (end == len(messages) || opensExchange(messages[end])) {
			keptMessages = end
			break
		}
	}
	if kept == len(t.exchanges) {
		return
	}
	t.exchanges = t.exchanges[:kept]
	t.messages = t.messages[:keptMessages]
	maps.DeleteFunc(t.ids, func(_ string, exchange int) bool { return exchange >= kept })
}

// appendExchange adds the exchange at the start of messages, without its bytes.
func (t *transcript) appendExchange(messages []*protocol.Message) {
	var answer *protocol.Message
	if len(t.exchanges) > 0 {
		answer = messages[0]
		messages = messages[1:]
		t.messages = append(t.messages, answer)
	}
	next := slices.IndexFunc(messages, opensExchange)
	if next >= 0 {
		messages = messages[:next]
	}
	t.messages = append(t.messages, messages...)
	t.exchanges = append(t.exchanges, encodedExchange{Exchange: t.exchange(answer, messages), end: len(t.messages)})
}

// marshalFrom gives the exchanges from an index on their bytes and checksums. A
// resumed conversation has all of its exchanges to do, so the cores share them.
func (t *transcript) marshalFrom(first int) {
	const share = 64
	var independent []int
	for i := first; i < len(t.exchanges); i++ {
		if !t.exchanges[i].dependsOnPrefix() {
			independent = append(independent, i)
		}
	}
	marshalled := parallel.Map(independent, share, func(i int) []byte { return t.marshal(i, t.exchanges[i].Exchange) })
	for n, i := range independent {
		t.exchanges[i].plain = marshalled[n]
	}
	for i := first; i < len(t.exchanges); i++ {
		e := &t.exchanges[i]
		e.Prefix = t.checksumBefore(i)
		if e.dependsOnPrefix() {
			e.plain = t.marshal(i, e.Exchange)
		}
		e.checksum = crc32.Update(e.Prefix, crc32.IEEETable, e.plain)
	}
}

// marshal gives an exchange's messages, behind a comma unless they are the first in the list.
func (t *transcript) marshal(index int, e Exchange) []byte {
	items := t.codec.Encode(e)
	if index == 0 && !t.headHasItems {
		return items
	}
	return slices.Concat[[]byte]([]byte(","), items)
}

func (t *transcript) bytesOf(index int) []byte {
	e := &t.exchanges[index]
	if !t.traits.CacheMarks || index < len(t.exchanges)-markedExchanges {
		e.marked = nil
		return e.plain
	}
	if e.marked == nil {
		marked := e.Exchange
		marked.CacheMark = true
		e.marked = t.marshal(index, marked)
	}
	return e.marked
}
