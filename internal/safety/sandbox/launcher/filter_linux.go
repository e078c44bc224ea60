package launcher

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A block is a piece of a seccomp filter that ends in a verdict on every path.
type block []unix.SockFilter

func verdict(action uint32) block { return block{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func allow() block                { return verdict(unix.SECCOMP_RET_ALLOW) }
func notify() block               { return verdict(unix.SECCOMP_RET_USER_NOTIF) }
func fail(errno unix.Errno) block { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// loadArgument takes the low half, which is all that the kernel reads of an int.
func loadArgument(i int) unix.SockFilter { return load(16 + 8*uint32(i)) }

// when runs then if the loaded word passes the test, and else goes on after it.
func when(test uint16, value uint32, then block) block {
	return append(block{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(then))}}, then...)
}

func ifBits(argument int, bits uint32, then, otherwise block) block {
	return slices.Concat(block{loadArgument(argument)}, when(unix.BPF_JSET, bits, then), otherwise)
}

// choose picks by the bits of an argument that mask keeps.
func choose(argument int, mask uint32, cases map[uint32]block, otherwise block) block {
	b := block{loadArgument(argument), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}}
	for value, then := range cases {
		b = append(b, when(unix.BPF_JEQ, value, then)...)
	}
	return append(b, otherwise...)
}

const whole = ^uint32(0)

// installFilter filters the calling thread, and returns where its notices arrive.
func installFilter(rules map[uint32]block, guarded bool) (int, error) {
	const archOffset, numberOffset, x32Calls = 4, 0, 1 << 30
	program := block{load(archOffset), {Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch, Jt: 1}}
	program = slices.Concat(program, fail(unix.ENOSYS), block{load(numberOffset)}, when(unix.BPF_JGE, x32Calls, fail(unix.ENOSYS)))
	for number, then := range rules {
		program = append(program, when(unix.BPF_JEQ, number, then)...)
	}
	program = append(program, allow()...)
	install := func(flags uintptr) (uintptr, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
			uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
		return fd, errno
	}
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
	if guarded {
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	for i, instruction := range program {
		if !guarded && instruction == notify()[0] {
			program[i] = allow()[0]
		}
	}
	fd, errno := install(flags)
	if errno == unix.EINVAL { // before Linux 5.19
		fd, errno = install(flags &^ unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	}
	if errno == unix.EBUSY {
		return 0, errors.New(ListenerTaken)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

func filterRules(view View, namespaces bool, landlock int) map[uint32]block {
	imitates := len(holdersOf(view, func(a Access) bool { return a == Imitated })) > 0
	noNewUsers := ifBits(0, unix.CLONE_NEWUSER, fail(unix.EPERM), allow())
	rules := map[uint32]block{
		unix.SYS_CLONE:   noNewUsers,
		unix.SYS_UNSHARE: noNewUsers,
		unix.SYS_CONNECT: notify(),
		unix.SYS_LISTEN:  notify(),
		unix.SYS_IOCTL: choose(1, whole, map[uint32]block{
			unix.TIOCSTI: fail(unix.EPERM), unix.TIOCLINUX: fail(unix.EPERM), unix.FS_IOC_SETFLAGS: fail(unix.EPERM),
		}, allow()),
		// A network namespace does not hold every family: vsock, for one, leads to the hypervisor.
		unix.SYS_SOCKET: choose(0, whole, map[uint32]block{
			unix.AF_UNIX: allow(), unix.AF_INET: allow(), unix.AF_INET6: allow(), unix.AF_NETLINK: allow(),
		}, fail(unix.EAFNOSUPPORT)),
	}
	// The first six keep their arguments where a filter cannot look. Programs take the older calls instead.
	for _, number := range []uint32{
		unix.SYS_CLONE3, unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_SETNS, unix.SYS_SYSLOG,
	} {
		rules[number] = fail(unix.ENOSYS)
	}
	for number, call := range fileCalls() {
		switch {
		case call.effect == describes && (namespaces || !imitates):
		case call.effect == describes && call.flags != noArgument:
			rules[number] = ifBits(call.flags, unix.AT_SYMLINK_NOFOLLOW, notify(), allow())
		case namespaces && (call.effect == labels || call.effect == labelsLink): // mounts confine these, and undo leaves them
		case namespaces && call.effect == opens && call.flags != noArgument:
			rules[number] = ifBits(call.flags, unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC, notify(), allow())
		default:
			rules[number] = notify()
		}
	}
	if !namespaces {
		addSharedRules(rules, landlock)
	}
	return rules
}

// addSharedRules does what the network, IPC and PID namespaces would.
func addSharedRules(rules map[uint32]block, landlock int) {
	const typeMask = 0xf
	tcp := choose(1, typeMask, map[uint32]block{
		unix.SOCK_STREAM: choose(2, whole, map[uint32]block{0: allow(), unix.IPPROTO_TCP: allow()}, fail(unix.EPROTONOSUPPORT)),
	}, fail(unix.EACCES))
	local := allow()
	if landlock < landlockSockets { // a datagram names its receiver where we cannot look
		local = choose(1, typeMask, map[uint32]block{unix.SOCK_STREAM: allow(), unix.SOCK_SEQPACKET: allow()}, fail(unix.EACCES))
	}
	rules[unix.SYS_SOCKET] = choose(0, whole, map[uint32]block{
		unix.AF_UNIX: local, unix.AF_INET: tcp, unix.AF_INET6: tcp,
		unix.AF_NETLINK: choose(2, whole, map[uint32]block{unix.NETLINK_ROUTE: allow()}, fail(unix.EPROTONOSUPPORT)),
	}, fail(unix.EAFNOSUPPORT))
	rules[unix.SYS_SOCKETPAIR] = choose(0, whole, map[uint32]block{unix.AF_UNIX: local}, fail(unix.EAFNOSUPPORT))
	for number, flags := range map[uint32]int{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		rules[number] = ifBits(flags, unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP), allow()) // it connects as it sends
	}
	for number := range ipcCalls() {
		rules[number] = notify()
	}
	// Hardly any program needs POSIX message queues, whose names all programs share.
	rules[unix.SYS_MQ_OPEN] = fail(unix.ENOSYS)
	rules[unix.SYS_MQ_UNLINK] = fail(unix.ENOSYS)
	rules[unix.SYS_PRLIMIT64] = choose(0, whole, map[uint32]block{0: allow()}, notify()) // a limit can end a process
	// The guard could not read an undumpable command's arguments, so this succeeds and does nothing.
	rules[unix.SYS_PRCTL] = choose(0, whole, map[uint32]block{unix.PR_SET_DUMPABLE: fail(0)}, allow())
	if landlock >= landlockScopes {
		return
	}
	for number, signal := range signalCalls() {
		rules[number] = choose(signal, whole, map[uint32]block{0: allow(), uint32(unix.SIGURG): allow()}, notify())
	}
	rules[unix.SYS_PIDFD_SEND_SIGNAL] = fail(unix.ENOSYS)
}

// signalCalls gives the argument that holds the signal. The first is the receiver.
func signalCalls() map[uint32]int {
	return map[uint32]int{unix.SYS_KILL: 1, unix.SYS_TKILL: 1, unix.SYS_TGKILL: 2, unix.SYS_RT_SIGQUEUEINFO: 1, unix.SYS_RT_TGSIGQUEUEINFO: 2}
}
