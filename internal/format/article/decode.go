package article

import (
	"golang.org/x/net/html/charset"

	"chela/internal/format/text"
	"chela/internal/system/safefile"
)

// Decode follows the HTML standard. Where that would settle for Windows-1252,
// having seen only the first 1,024 bytes, the page is read as any text file is.
func Decode(body []byte, contentType string) string {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if !certain && name == text.Assumed {
		return new(text.Decoder).Readable(string(body))
	}
	body, _ = encoding.NewDecoder().Bytes(body) // a bad byte becomes U+FFFD
	return safefile.Text(body)
}
