package plugin

import (
	"testing"

	"chela/internal/system/manualtest"
)

func TestAModulesLimitsAreBounded(t *testing.T) {
	for _, c := range []struct {
		module  Module
		refused bool
	}{{Module{MemoryMiB: 2048, TimeoutSeconds: 600}, false}, {Module{MemoryMiB: 2049}, true}, {Module{TimeoutSeconds: 601}, true}} {
		c.module.File = "plugin.wasm"
		if err := c.module.check("kit"); (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c.module, err)
		}
	}
	manualtest.States(t, "plugins.md", "`memory_mib` | %d by default", defaultMemoryMiB)
	manualtest.States(t, "plugins.md", "For one call: %d by default", defaultTimeoutSeconds)
}
