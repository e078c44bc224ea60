package web

import (
	"io"
	"mime/multipart"

	"chela/internal/frontend/upload"
	"chela/internal/protocol"
)

func addFiles(prompt *protocol.Request, workspace string, files []*multipart.FileHeader) error {
	for _, file := range files {
		data, err := readUpload(file)
		if err != nil {
			return err
		}
		if err := upload.Add(prompt, workspace, file.Filename, data); err != nil {
			return err
		}
	}
	if prompt.Text == "" && len(prompt.Images) > 0 {
		prompt.Text = "Look at this."
	}
	return nil
}

func readUpload(file *multipart.FileHeader) ([]byte, error) {
	content, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
