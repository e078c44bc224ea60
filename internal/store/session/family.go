package session

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// Family returns a conversation's whole id, followed by those of its sub-agents.
func (s Store) Family(id string) ([]string, error) {
	id, err := s.Resolve(id)
	if err != nil {
		return nil, err
	}
	children := s.subAgentsByParent()
	family := []string{id}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	return family, nil
}

// subAgentsByParent looks in every workspace, since a conversation may have gone on in several.
func (s Store) subAgentsByParent() map[string][]string {
	children := map[string][]string{}
	for _, folder := range s.folders() {
		if !strings.HasSuffix(folder, agentsSuffix) {
			continue
		}
		for _, file := range filesIn(folder) {
			for first := range file.Events(0) {
				if first.Session != nil {
					children[first.Session.Parent] = append(children[first.Session.Parent], file.ID)
				}
				break
			}
		}
	}
	return children
}

// Delete removes a conversation with its plan and its sub-agents' logs. It
// fails with protocol.Locked while a process holds it.
func (s Store) Delete(id string) error {
	family, err := s.Family(id)
	if err != nil {
		return err
	}
	for _, member := range family {
		unlock, err := s.lock(member)
		if err != nil {
			return err
		}
		defer unlock()
	}
	// Parents go last, so that a second try still finds what a failure has left.
	for _, member := range slices.Backward(family) {
		path, err := s.Path(member)
		if err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(s.home.Path("plans", member)), os.Remove(path)); err != nil {
			return err
		}
	}
	return os.RemoveAll(s.cachePath()) // it holds titles
}
