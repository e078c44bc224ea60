package file

import (
	"os"
	"strconv"
	"testing"
	"time"
)

func TestAPatternMovesItsFilesIntoANewFolder(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"a.wav", "b.wav", ".c.wav", "d.txt"} {
		b.put(name, "\x00"+name)
	}
	b.says(b.call("move_file", "path", "*.wav", "destination", "sounds"), "Moved a.wav", "Moved b.wav")
	b.holds("sounds/b.wav", "\x00b.wav")
	b.holds(".c.wav", "\x00.c.wav")
	b.holds("d.txt", "\x00d.txt")
	if _, err := os.Stat(b.path("a.wav")); err == nil {
		t.Error("a.wav is still in its old place")
	}
}

func TestAMoveOverwritesNothing(t *testing.T) {
	b := newBench(t)
	b.put("a", "one")
	b.put("b", "two")
	for _, destination := range []string{"a", "b"} {
		b.says(b.call("move_file", "path", "a", "destination", destination), "already exists")
	}
	b.holds("a", "one")
	b.holds("b", "two")
}

func TestTwoStarsMoveTheFilesOfFoldersToo(t *testing.T) {
	b := newBench(t)
	b.put("a.wav", "one")
	b.put("deep/b.wav", "two")
	b.says(b.call("move_file", "path", "**/*.wav", "destination", "sounds"), "Moved a.wav")
	b.holds("sounds/b.wav", "two")
}

func TestAMovedFileKeepsItsDate(t *testing.T) {
	b := newBench(t)
	taken := time.Date(2019, 5, 4, 12, 0, 0, 0, time.UTC)
	b.put("a.jpg", "photo")
	b.must(os.Chtimes(b.path("a.jpg"), taken, taken))
	b.says(b.call("move_file", "path", "*.jpg", "destination", "photos"), "Moved")
	if got := traitsOf(b.path("photos/a.jpg")).modified; !got.Equal(taken) {
		t.Errorf("it is dated %s, want %s", got, taken)
	}
}

func TestMoreThanFiftyFilesAreLeftToACommand(t *testing.T) {
	b := newBench(t)
	for n := range 51 {
		b.put(strconv.Itoa(n)+".jpg", "photo")
	}
	b.says(b.call("move_file", "path", "*.jpg", "destination", "photos"), "more than 50 files")
	b.holds("0.jpg", "photo")
}
