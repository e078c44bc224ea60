package skill

import (
	"fmt"

	"chela/internal/extension/claudecode"
)

// Use puts a skill's disallowed-tools in force until EndTurn.
func (c *Catalog) Use(s Skill) {
	if c == nil || len(s.withheld) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse = append(c.inUse, s)
}

// Withholds returns an error if a skill that this turn has used lists the tool under disallowed-tools.
func (c *Catalog) Withholds(tool string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.inUse {
		if claudecode.Covers(s.withheld, tool) {
			return fmt.Errorf("the skill %s does not allow %s until the user's next message", s.Name, tool)
		}
	}
	return nil
}

// EndTurn gives back the tools that skills withheld.
func (c *Catalog) EndTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse = nil
}
