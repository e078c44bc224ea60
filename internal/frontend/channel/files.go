package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/format/words"
	"chela/internal/frontend/upload"
	"chela/internal/protocol"
	"chela/internal/system/clock"
)

// maxFilesSent is for one answer.
const maxFilesSent = 10

// fetchFiles adds a letter's files to the request.
func (h *Hub) fetchFiles(ctx context.Context, l letter, workspace string, request *protocol.Request) error {
	for _, attached := range l.Files {
		data, err := h.download(ctx, attached)
		if err != nil {
			return fmt.Errorf("%s could not be fetched, so nothing was done: %w", attached.Name, err)
		}
		if err := upload.Add(request, workspace, attached.Name, data); err != nil {
			return fmt.Errorf("%s could not be saved, so nothing was done: %w", attached.Name, err)
		}
	}
	return nil
}

func (h *Hub) download(ctx context.Context, file Attachment) ([]byte, error) {
	for failures := 1; ; failures++ {
		data, err := h.chatter.Download(ctx, file)
		if err == nil || !mayPass(err) || failures == 5 || !clock.Sleep(ctx, backoff(failures, err, time.Minute)) {
			return data, err
		}
	}
}

// readFiles reads the files that an answer shows as images. An address on the web is never fetched.
func (h *Hub) readFiles(ctx context.Context, workspace string, targets []string) (files []file, problems string) {
	var read []string
	for _, target := range targets {
		if strings.Contains(target, "://") || strings.HasPrefix(target, "data:") || slices.Contains(read, target) || len(read) == maxFilesSent {
			continue
		}
		read = append(read, target)
		if unescaped, err := url.PathUnescape(target); err == nil {
			target = unescaped
		}
		f, err := h.readFile(ctx, workspace, target)
		if err != nil {
			problems += "\n" + err.Error()
			continue
		}
		files = append(files, f)
	}
	return files, problems
}

// readFile reads a file of the workspace that the rules leave open, and that holds no secret.
func (h *Hub) readFile(ctx context.Context, workspace, name string) (file, error) {
	if name == "" {
		return file{}, errors.New("usage: /file PATH")
	}
	data, err := h.readAllowed(ctx, workspace, strings.Trim(name, `"`))
	if err != nil {
		return file{}, fmt.Errorf("%s was not sent: %w", name, err)
	}
	return file{name: filepath.Base(strings.Trim(name, `"`)), data: data}, nil
}

func (h *Hub) readAllowed(ctx context.Context, workspace, name string) ([]byte, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(workspace, name)
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, errors.New("there is no such file")
	}
	inside, err := filepath.Rel(workspace, resolved)
	if err != nil || !filepath.IsLocal(inside) {
		return nil, errors.New("it is outside the workspace")
	}
	judged, err := os.Lstat(resolved)
	if err != nil || !judged.Mode().IsRegular() || judged.Size() == 0 || judged.Size() > MaxFileBytes {
		return nil, errors.New("it must be a file, not empty, of at most " + words.Bytes(MaxFileBytes))
	}
	check := protocol.CommandRequest{Caller: protocol.Caller{Dir: workspace, Env: h.caller.Env}, Name: "policy share", Args: []string{resolved}}
	if _, err := h.service.Run(ctx, check); err != nil {
		return nil, err
	}
	opened, err := os.OpenInRoot(workspace, inside)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !os.SameFile(info, judged) {
		return nil, errors.New("it was replaced meanwhile")
	}
	return io.ReadAll(io.LimitReader(opened, MaxFileBytes))
}
