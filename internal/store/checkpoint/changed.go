package checkpoint

import (
	"context"
	"slices"

	"chela/internal/system/config"
)

// StandingTurns are a session's turns whose changes have not been taken back in a folder.
// It reads the history alone, so the folder may be gone.
func StandingTurns(home config.Home, dir, session string) map[int]bool {
	standing := map[int]bool{}
	for _, turn := range turnsIn(home, dir) {
		mayHaveChanged := turn.Files > 0 || turn.changed && !turn.ended
		if turn.Session == session && mayHaveChanged && !turn.FilesUndone {
			standing[turn.Turn] = true
		}
	}
	return standing
}

// Undone has the ids of the turns whose files, or some of them, are taken back now in a folder.
func Undone(home config.Home, dir string) map[string]bool {
	undone := map[string]bool{}
	for _, turn := range turnsIn(home, dir) {
		undone[turn.id] = turn.FilesUndone || turn.partlyRedone
	}
	return undone
}

func turnsIn(home config.Home, dir string) []*Past {
	h, err := Open(config.Places{Home: home, Workspace: dir}, nil, Options{}).history()
	if err != nil { // what cannot be read cannot be undone there either
		return nil
	}
	return h.turns
}

// Changed names the files that a turn has changed, in this process or in an earlier one.
func (s *Store) Changed(ctx context.Context, session string, turn int) ([]string, error) {
	var names []string
	err := s.withHistory(ctx, func(_ *objects, h *history) error {
		net := map[rawPath]change{}
		for _, past := range h.turns {
			if past.Session != session || past.Turn != turn {
				continue
			}
			r, err := s.loadIfKept(past, &Report{})
			if err != nil {
				return err
			}
			if r != nil {
				addUp(net, r.Changes)
			}
		}
		for _, c := range net {
			if c.isFile() && !same(c.Before, c.After) {
				names = append(names, s.show(c.path()))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}
