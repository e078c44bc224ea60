//go:build linux && !amd64 && !arm64

package launcher

const (
	supported = false
	auditArch = 0
)

func addOwnCalls(map[uint32]fileCall) {}

func ipcCalls() map[uint32]ipcKind { return nil }
