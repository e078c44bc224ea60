package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/format/text"
	"chela/internal/safety/policy"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

const (
	maxFileBytes = 256 << 20
	// maxDownloads is how many may wait to be saved.
	maxDownloads   = 10
	downloadFolder = "downloads"
)

// A download arrives in the instance's own folder, under its id. Only a call
// moves it to the workspace, since that is a write like any other.
type download struct {
	id, name string
	complete bool
}

// downloadEvent needs the lock.
func (in *instance) downloadEvent(e event) {
	at := slices.IndexFunc(in.downloads, func(d *download) bool { return d.id == e.GUID })
	switch {
	case e.State == "" && len(in.downloads) < maxDownloads:
		in.downloads = append(in.downloads, &download{id: e.GUID, name: downloadName(e.SuggestedFilename)})
	case e.State == "":
		in.note("A download was refused: %d are waiting already.", maxDownloads)
		in.link.post("", "Browser.cancelDownload", params{"guid": e.GUID})
	case at < 0:
	case max(e.TotalBytes, e.ReceivedBytes) > maxFileBytes:
		in.note("%s was not downloaded: it is larger than the limit of %d MiB.", in.downloads[at].name, maxFileBytes>>20)
		in.link.post("", "Browser.cancelDownload", params{"guid": e.GUID})
		in.downloads = slices.Delete(in.downloads, at, at+1)
	case e.State == "canceled":
		in.note("The download of %s failed.", in.downloads[at].name)
		in.downloads = slices.Delete(in.downloads, at, at+1)
	case e.State == "completed":
		in.downloads[at].complete = true
	}
}

// downloadName keeps a site from choosing a name that hides the file, or that is read as instructions.
func downloadName(suggested string) string {
	name := cmp.Or(strings.TrimLeft(filepath.Base(suggested), `./\ `), "download")
	lower := strings.ToLower(name)
	if strings.HasSuffix(lower, ".md") && (strings.HasPrefix(lower, "agents.") || strings.HasPrefix(lower, "claude.")) {
		name += ".txt"
	}
	return name
}

// saveDownloads moves what has arrived into the workspace, and notes what became of each.
func (c *call) saveDownloads() {
	var arrived []*download
	c.update(func() {
		for _, d := range c.downloads {
			if d.complete {
				arrived = append(arrived, d)
			} else {
				c.note("%s is still downloading; browser_get_text saves it once it has come.", d.name)
			}
		}
		c.downloads = slices.DeleteFunc(c.downloads, func(d *download) bool { return d.complete })
	})
	for _, d := range arrived {
		path, err := c.save(d)
		c.update(func() {
			if err != nil {
				c.note("%s was not saved: %v", d.name, err)
			} else {
				c.note("Downloaded to %s", path)
			}
		})
	}
}

func (c *call) save(d *download) (string, error) {
	staged := filepath.Join(c.staging, d.id)
	defer os.Remove(staged)
	path, err := freePath(c.files, d.name)
	if err != nil {
		return "", err
	}
	if err := c.authorize(c.ctx, policy.Action{Kind: policy.Write, Target: path}); err != nil {
		return "", err
	}
	data, err := os.ReadFile(staged)
	if err != nil {
		return "", err
	}
	done, err := c.runtime.WillWrite(c.ctx, path)
	if err != nil {
		return "", err
	}
	defer done()
	return c.files.Show(path), workspace.Create(path, data)
}

// freePath numbers a name that is taken, so that no download replaces a file.
func freePath(files *workspace.Workspace, name string) (string, error) {
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	for n := 2; ; n++ {
		path, err := files.ResolveNew(filepath.Join(files.Dir(), downloadFolder, name))
		if err != nil {
			return "", err
		}
		_, err = os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return path, nil
		} else if err != nil {
			return "", err
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

type uploadArgs struct {
	Selector string `json:"selector"`
	Path     string `json:"path"`
}

func (b *Browser) prepareUpload(ctx context.Context, args uploadArgs) (*tool.Plan, error) {
	actions, err := b.interaction(ctx, args.Selector)
	if err != nil {
		return nil, err
	}
	path, err := b.options.Files.Resolve(args.Path)
	if err != nil {
		return nil, err
	}
	title := b.options.Files.Show(path) + " to " + actions[0].Target
	actions = append(actions, policy.Action{Kind: policy.Read, Target: path})
	return b.plan(title, actions, false, func(c *call) (tool.Result, error) {
		staged, err := b.stageUpload(c.staging, path)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s: %w", args.Path, err)
		}
		return c.act(args.Selector, func(e element) error { return c.upload(e, staged) })
	}), nil
}

// stageUpload copies a file, so that what the page reads later is what was checked now.
func (b *Browser) stageUpload(staging, path string) (string, error) {
	data, err := workspace.ReadFile(path, maxFileBytes)
	if err != nil {
		return "", err
	}
	if !text.IsBinary(data, "") && len(b.options.Secrets(safefile.Text(data))) > 0 {
		return "", errors.New("it holds a secret, so it is not uploaded")
	}
	dir, err := os.MkdirTemp(staging, "upload-")
	if err != nil {
		return "", err
	}
	staged := filepath.Join(dir, filepath.Base(path))
	return staged, os.WriteFile(staged, data, 0o600)
}

// upload takes a file field, or a button that opens the choice of a file.
func (c *call) upload(e element, path string) error {
	arguments := params{"files": []string{path}, "objectId": e.object}
	isField, err := c.ask(e, "isFileField")
	if err != nil {
		return err
	}
	if isField == "" {
		c.update(func() { c.chooser = 0 })
		if err := c.click(e); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.ctx, c.patience)
		defer cancel()
		field := 0
		opened := func() bool {
			field = c.chooser
			return field != 0
		}
		if c.await(ctx, opened) != nil {
			return errors.New("it is no file field, and a click on it asked for no file")
		}
		arguments = params{"files": []string{path}, "backendNodeId": field}
	}
	c.update(func() {
		c.notes = slices.DeleteFunc(c.notes, func(note string) bool { return note == chooserNote })
		c.note("Chose the file %s.", filepath.Base(path))
	})
	return c.send(e.tab, "DOM.setFileInputFiles", arguments, nil)
}

const chooserNote = "The page asks for a file; browser_upload gives it one."
