package launcher

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"
	"time"
)

func TestANameInSharedMemoryPassesToWhoeverMakesItNext(t *testing.T) {
	name := rand.Text()
	memory := sharedMemory{made: map[string]time.Time{name: time.Now().Add(-time.Hour)}}
	if err := os.WriteFile("/dev/shm/"+name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	defer os.Remove("/dev/shm/" + name)
	if memory.isOurs(name, true) {
		t.Error("want a file that was made an hour after the commands' own to be another program's")
	}
}

func TestNamesThatLeftSharedMemoryAreForgotten(t *testing.T) {
	memory := sharedMemory{made: map[string]time.Time{}}
	prefix := rand.Text()
	for i := range 1000 {
		memory.made[fmt.Sprint(prefix, i)] = time.Now().Add(-time.Hour)
	}
	memory.isOurs(prefix, true)
	if len(memory.made) != 1 {
		t.Errorf("%d names are kept, want only the new one", len(memory.made))
	}
}
