package market

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// A version is a semantic one as people write it, of which the last numbers may be missing or an x.
type version struct {
	// numbers are those that were given, up to three.
	numbers    []int
	prerelease string
	hasX       bool
}

func parseVersion(text string) (v version, ok bool) {
	text, _, _ = strings.Cut(strings.TrimPrefix(text, "v"), "+")
	core, label, isPrerelease := strings.Cut(text, "-")
	if isPrerelease {
		v.prerelease = "-" + label
	}
	parts := strings.Split(core, ".")
	for _, part := range parts {
		number, err := strconv.Atoi(part)
		switch {
		case part == "x" || part == "X" || part == "*":
			v.hasX = true
		case err != nil:
			return v, false
		case !v.hasX:
			v.numbers = append(v.numbers, number)
		}
	}
	return v, len(parts) <= 3 && semver.IsValid(v.canonical())
}

// parseRelease reads the version of a plugin, which has no x.
func parseRelease(text string) (version, bool) {
	v, ok := parseVersion(text)
	return v, ok && !v.hasX
}

// number counts a missing one as zero.
func (v version) number(i int) int {
	if i < len(v.numbers) {
		return v.numbers[i]
	}
	return 0
}

func (v version) canonical() string {
	return fmt.Sprintf("v%d.%d.%d%s", v.number(0), v.number(1), v.number(2), v.prerelease)
}

func (v version) compare(other version) int { return semver.Compare(v.canonical(), other.canonical()) }

// startsWith reports whether the version's first numbers are these.
func (v version) startsWith(numbers []int) bool {
	return slices.Equal([]int{v.number(0), v.number(1), v.number(2)}[:len(numbers)], numbers)
}

// isFullVersion is true of a version that is spelled as the standard demands.
func isFullVersion(text string) bool {
	withoutBuild, _, _ := strings.Cut("v"+text, "+")
	return semver.Canonical("v"+text) == withoutBuild
}

// compareVersions counts a version that is not semantic as equal to any other.
func compareVersions(a, b string) int {
	first, okA := parseRelease(a)
	second, okB := parseRelease(b)
	if !okA || !okB {
		return 0
	}
	return first.compare(second)
}

// A bound is one condition of a range, such as >=1.2.
type bound struct {
	operator string
	version
}

func (b bound) admits(v version) bool {
	order := v.compare(b.version)
	// 1.2 stands for every 1.2.x.
	same := order == 0 || order > 0 && len(b.numbers) < 3 && v.startsWith(b.numbers)
	switch b.operator {
	case "!=":
		return !same
	case ">":
		return order > 0 && !same
	case ">=", "=>":
		return order >= 0
	case "<":
		return order < 0
	case "<=", "=<":
		return order < 0 || same
	case "~", "~>":
		return order >= 0 && v.startsWith(b.numbers[:min(2, len(b.numbers))])
	case "^":
		fixed := b.numbers
		if i := slices.IndexFunc(fixed, func(n int) bool { return n > 0 }); i >= 0 {
			fixed = fixed[:i+1]
		}
		return order >= 0 && v.startsWith(fixed)
	}
	return same
}

// A versionRange is written as for npm. It holds a version that meets all the bounds of one of its alternatives.
type versionRange [][]bound

func parseRange(text string) (r versionRange, ok bool) {
	for alternative := range strings.SplitSeq(text, "||") {
		if low, high, isSpan := strings.Cut(alternative, " - "); isSpan {
			alternative = ">=" + low + " <=" + high
		}
		bounds, ok := parseBounds(strings.ReplaceAll(alternative, ",", " "))
		if !ok {
			return nil, false
		}
		r = append(r, bounds)
	}
	return r, true
}

func parseBounds(text string) (bounds []bound, ok bool) {
	operators := []string{"", "=", "!=", ">", ">=", "=>", "<", "<=", "=<", "~", "~>", "^"}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		rest := strings.TrimLeft(text, "=!<>~^")
		operator := strings.TrimSuffix(text, rest)
		var word string
		word, text, _ = strings.Cut(strings.TrimSpace(rest), " ")
		v, ok := parseVersion(word)
		if !ok || !slices.Contains(operators, operator) {
			return nil, false
		}
		bounds = append(bounds, bound{operator, v})
	}
	return bounds, len(bounds) > 0
}

// holds is true of a pre-release only where the range itself names one.
func (r versionRange) holds(text string) bool {
	v, ok := parseRelease(text)
	return ok && slices.ContainsFunc(r, func(bounds []bound) bool {
		namesPrerelease := slices.ContainsFunc(bounds, func(b bound) bool { return b.prerelease != "" })
		isOutside := slices.ContainsFunc(bounds, func(b bound) bool { return !b.admits(v) })
		return !isOutside && (v.prerelease == "" || namesPrerelease)
	})
}
