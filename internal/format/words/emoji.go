package words

import "strings"

// BareEmoji drops what differs between keyboards: the emoji selector, and a skin tone.
func BareEmoji(text string) string {
	return strings.Map(func(r rune) rune {
		if r == 0xfe0f || 0x1f3fb <= r && r <= 0x1f3ff {
			return -1
		}
		return r
	}, text)
}
