// Package telegramtest imitates Telegram's Bot API. It fails a test for any
// request that the API's reference, or its published limits, rule out.
package telegramtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"
)

// The one bot that the server knows.
const (
	Token    = "4242:imitated-secret-of-the-bot"
	BotID    = 4242
	Username = "chela_test_bot"
)

// An Object is any part of an update.
type Object = map[string]any

// An Entity styles a part of a text.
type Entity struct {
	Type     string `json:"type"`
	Offset   int    `json:"offset"`
	Length   int    `json:"length"`
	Language string `json:"language"`
}

// A Button is one of an inline keyboard.
type Button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

// A Request has the parameters of every method that the server knows.
type Request struct {
	Chat     int64    `json:"chat_id"`
	Thread   int64    `json:"message_thread_id"`
	Text     string   `json:"text"`
	Entities []Entity `json:"entities"`
	Silent   bool     `json:"disable_notification"`
	Preview  struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Markup struct {
		Rows [][]Button `json:"inline_keyboard"`
	} `json:"reply_markup"`
	Offset  int64    `json:"offset"`
	Timeout int      `json:"timeout"`
	Kinds   []string `json:"allowed_updates"`
	Action  string   `json:"action"`
	FileID  string   `json:"file_id"`
	QueryID string   `json:"callback_query_id"`

	Method   string `json:"-"`
	FileName string `json:"-"`
	File     []byte `json:"-"`
	// ID is that of the message that it made.
	ID int64 `json:"-"`
}

// A Failure is an error answer. With a zero Status, the connection is dropped.
type Failure struct {
	Status      int
	Description string
	Parameters  Object
}

// A Server is safe for concurrent use.
type Server struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	lastID   int64
	updates  []Object
	sent     []Request
	answered []string
	files    map[string][]byte
	lastSent map[int64]time.Time
	polls    int
	fail     func(Request) *Failure
}

// NewServer serves until the test ends.
func NewServer(t testing.TB) *Server {
	s := &Server{t: t, files: map[string][]byte{}, lastSent: map[int64]time.Time{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Fail has a function choose the requests that fail. It runs for one request at a time.
func (s *Server) Fail(choose func(Request) *Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail = choose
}

func chatOf(id int64) Object {
	if id < 0 {
		return Object{"id": id, "type": "supergroup"}
	}
	return Object{"id": id, "type": "private"}
}

// Write queues a message. Its fields add to, or replace, the usual ones. A chat below zero is a group.
func (s *Server) Write(chat, user int64, fields Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	message := Object{"message_id": s.lastID, "date": time.Now().Unix(), "chat": chatOf(chat), "from": Object{"id": user, "is_bot": false, "first_name": "User"}}
	for name, value := range fields {
		message[name] = value
	}
	s.updates = append(s.updates, Object{"update_id": s.lastID, "message": message})
}

// Say queues a text in a user's private chat.
func (s *Server) Say(user int64, text string) { s.Write(user, user, Object{"text": text}) }

// Press queues a press of a message's nth button, from 0.
func (s *Server) Press(user int64, message Request, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	s.updates = append(s.updates, Object{"update_id": s.lastID, "callback_query": Object{
		"id": fmt.Sprint("query", s.lastID), "from": Object{"id": user, "is_bot": false}, "chat_instance": "1",
		"message": Object{"message_id": message.ID, "chat": chatOf(message.Chat)}, "data": message.Markup.Rows[n][0].Data,
	}})
}

// AddFile makes a file that a message can name by its id.
func (s *Server) AddFile(id string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[id] = data
}

// Sent lists the messages that have arrived.
func (s *Server) Sent() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

// Unconfirmed counts the updates that the bot would get again.
func (s *Server) Unconfirmed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.updates)
}

// AnsweredPresses counts the calls of answerCallbackQuery.
func (s *Server) AnsweredPresses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.answered)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if id, isFile := strings.CutPrefix(r.URL.Path, "/file/bot"+Token+"/documents/"); isFile {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, _ = w.Write(s.files[id])
		return
	}
	result, failure := s.answer(r)
	answer := Object{"ok": true, "result": result}
	if failure != nil && failure.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	if failure != nil {
		answer = Object{"ok": false, "error_code": failure.Status, "description": failure.Description, "parameters": failure.Parameters}
		w.WriteHeader(failure.Status)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) answer(r *http.Request) (result any, failure *Failure) {
	method, known := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	if !known {
		return nil, &Failure{Status: http.StatusUnauthorized, Description: "Unauthorized"}
	}
	request, err := parse(method, r)
	if errors.Is(err, io.ErrUnexpectedEOF) { // the bot was killed
		return nil, &Failure{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.fail != nil {
		failure = s.fail(request)
	}
	if err == nil && failure == nil {
		result, failure, err = s.run(r, request)
	}
	if err != nil {
		s.t.Errorf("Telegram would refuse %s: %v", method, err)
		return nil, &Failure{Status: http.StatusBadRequest, Description: "Bad Request: " + err.Error()}
	}
	return result, failure
}

func parse(method string, r *http.Request) (Request, error) {
	request := Request{Method: method}
	if method != "sendPhoto" && method != "sendDocument" {
		if r.Header.Get("Content-Type") != "application/json" {
			return request, errors.New("the body is not marked as JSON")
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return request, err
		}
		if err := checkParameters(method, body); err != nil {
			return request, err
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&request)
		return request, err
	}
	file, header, err := r.FormFile(strings.ToLower(strings.TrimPrefix(method, "send")))
	if err != nil {
		return request, err
	}
	request.Chat, _ = strconv.ParseInt(r.FormValue("chat_id"), 10, 64)
	request.Thread, _ = strconv.ParseInt(r.FormValue("message_thread_id"), 10, 64)
	request.FileName = header.Filename
	request.File, err = io.ReadAll(file)
	return request, err
}

// checkParameters holds a request to its own method's parameters, of which it needs the required ones.
func checkParameters(method string, body []byte) error {
	parameters := map[string]struct{ required, optional string }{
		"getUpdates":          {"", "offset timeout allowed_updates"},
		"getFile":             {"file_id", ""},
		"answerCallbackQuery": {"callback_query_id", ""},
		"sendChatAction":      {"chat_id action", "message_thread_id"},
		"sendMessage":         {"chat_id text", "message_thread_id entities disable_notification link_preview_options reply_markup"},
	}[method]
	var given map[string]json.RawMessage
	if err := json.Unmarshal(body, &given); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(parameters.required) {
		if given[name] == nil {
			return errors.New("it needs " + name)
		}
	}
	for name := range given {
		if !slices.Contains(strings.Fields(parameters.required+" "+parameters.optional), name) {
			return errors.New("it takes no " + name)
		}
	}
	return nil
}

// run needs s.mu.
func (s *Server) run(r *http.Request, request Request) (result any, failure *Failure, err error) {
	switch request.Method {
	case "getMe":
		return Object{"id": BotID, "is_bot": true, "first_name": "chela", "username": Username}, nil, nil
	case "getUpdates":
		result, failure = s.poll(r, request)
		return result, failure, nil
	case "getFile":
		if s.files[request.FileID] == nil {
			return nil, &Failure{Status: http.StatusBadRequest, Description: "Bad Request: file is too big"}, nil
		}
		return Object{"file_id": request.FileID, "file_path": "documents/" + request.FileID}, nil, nil
	case "sendChatAction":
		return true, nil, nil
	case "answerCallbackQuery":
		s.answered = append(s.answered, request.QueryID)
		return true, nil, nil
	case "sendMessage", "sendPhoto", "sendDocument":
		if time.Since(s.lastSent[request.Chat]) < 900*time.Millisecond {
			return nil, &Failure{Status: http.StatusTooManyRequests, Description: "Too Many Requests: retry after 1", Parameters: Object{"retry_after": 1}}, nil
		}
		if err := checkMessage(request); err != nil {
			return nil, nil, err
		}
		s.lastID++
		request.ID = s.lastID
		s.sent = append(s.sent, request)
		s.lastSent[request.Chat] = time.Now()
		return Object{"message_id": request.ID, "chat": chatOf(request.Chat)}, nil, nil
	}
	return nil, nil, errors.New("there is no such method")
}

// poll needs s.mu, and lets go of it while it waits.
func (s *Server) poll(r *http.Request, request Request) ([]Object, *Failure) {
	s.polls++
	mine := s.polls
	s.updates = slices.DeleteFunc(s.updates, func(u Object) bool { return u["update_id"].(int64) < request.Offset })
	deadline := time.Now().Add(time.Duration(request.Timeout) * time.Second)
	for len(s.updates) == 0 && time.Now().Before(deadline) && r.Context().Err() == nil {
		s.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		s.mu.Lock()
		if s.polls != mine {
			return nil, &Failure{Status: http.StatusConflict, Description: "Conflict: terminated by other getUpdates request"}
		}
	}
	return append([]Object{}, s.updates[:min(len(s.updates), 100)]...), nil
}

func checkMessage(m Request) error {
	length := len(utf16.Encode([]rune(m.Text)))
	switch {
	case m.Chat == 0:
		return errors.New("chat not found")
	case m.Method != "sendMessage" && len(m.File) == 0:
		return errors.New("file must be non-empty")
	case m.Method == "sendMessage" && strings.TrimSpace(m.Text) == "":
		return errors.New("message text is empty")
	case length > 4096:
		return errors.New("message is too long")
	case len(m.Entities) > 100:
		return errors.New("entities past the hundredth are dropped")
	}
	for _, e := range m.Entities {
		known := slices.Contains([]string{"bold", "italic", "strikethrough", "code", "pre"}, e.Type)
		if !known || e.Offset < 0 || e.Length <= 0 || e.Offset+e.Length > length || e.Language != "" && e.Type != "pre" {
			return fmt.Errorf("can't parse the entity %+v", e)
		}
	}
	for _, button := range slices.Concat(m.Markup.Rows...) {
		if button.Text == "" || button.Data == "" || len(button.Data) > 64 {
			return errors.New("BUTTON_DATA_INVALID")
		}
	}
	return nil
}
