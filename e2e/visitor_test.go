//go:build linux || darwin

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"

	"chela/internal/frontend/web"
)

// A visitor is a browser without scripts: it keeps cookies and follows redirects.
type visitor struct {
	t      testing.TB
	origin string
	client *http.Client
}

func (b *box) pageLink() (link web.Link) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.ok("web", "--port", "0", "--json")), &link))
	return link
}

func (b *box) stranger(link string) *visitor {
	jar, err := cookiejar.New(nil)
	check(b.t, err)
	origin, _, _ := strings.Cut(link, "/pair/")
	return &visitor{t: b.t, origin: origin, client: &http.Client{Jar: jar, Timeout: patience}}
}

func (b *box) pairedVisitor() *visitor {
	b.t.Helper()
	link := b.pageLink().LocalURL
	v := b.stranger(link)
	v.get(strings.TrimPrefix(link, v.origin), http.StatusOK)
	return v
}

// send takes headers as pairs of names and values.
func (v *visitor) send(method, path string, body io.Reader, headers ...string) *http.Response {
	v.t.Helper()
	req, err := http.NewRequestWithContext(context.Background(), method, v.origin+path, body)
	check(v.t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	response, err := v.client.Do(req)
	check(v.t, err)
	v.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (v *visitor) expect(response *http.Response, status int) string {
	v.t.Helper()
	body, err := io.ReadAll(response.Body)
	check(v.t, err)
	if response.StatusCode != status {
		v.t.Fatalf("%s: status %d, want %d: %s", response.Request.URL, response.StatusCode, status, body)
	}
	return string(body)
}

func (v *visitor) get(path string, status int, headers ...string) string {
	v.t.Helper()
	return v.expect(v.send(http.MethodGet, path, nil, headers...), status)
}

// post takes fields as pairs. A name that starts with "@" is a file's.
func (v *visitor) post(action string, status int, fields ...string) string {
	v.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for pair := range slices.Chunk(fields, 2) {
		name, isFile := strings.CutPrefix(pair[0], "@")
		if !isFile {
			check(v.t, form.WriteField(name, pair[1]))
			continue
		}
		file, err := form.CreateFormFile("files", name)
		check(v.t, err)
		_, err = io.WriteString(file, pair[1])
		check(v.t, err)
	}
	check(v.t, form.Close())
	return v.expect(v.send(http.MethodPost, "/page/"+action, &body, "Content-Type", form.FormDataContentType(), "Origin", v.origin), status)
}

func (v *visitor) startTask(fields ...string) (id string) {
	v.t.Helper()
	var answer struct{ Open string }
	check(v.t, json.Unmarshal([]byte(v.post("send", http.StatusOK, fields...)), &answer))
	return answer.Open
}

// watch reads a conversation's frames until one holds some text, and returns them all with the last one's id.
func (v *visitor) watch(id, after, until string) (frames, last string) {
	v.t.Helper()
	response := v.send(http.MethodGet, "/page/c/"+id+"/stream?after="+after, nil)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for !strings.Contains(frames, until) {
		line, err := lines.ReadString('\n')
		if err != nil {
			v.t.Fatalf("the stream ended before %q: %v\n%s", until, err, frames)
		}
		frames += line
		if frameID, ok := strings.CutPrefix(line, "id: "); ok {
			last = strings.TrimSpace(frameID)
		}
	}
	return frames, last
}

func (b *box) devices() (devices []web.Device) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.ok("web", "devices", "--json")), &devices))
	return devices
}
