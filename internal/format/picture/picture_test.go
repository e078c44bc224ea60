package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"chela/internal/protocol"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

func encoded(t testing.TB, encode func(io.Writer, image.Image) error, source image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := encode(&file, source); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func asJPEG(w io.Writer, source image.Image) error { return jpeg.Encode(w, source, nil) }

// opened checks what every prepared image must be.
func opened(t testing.TB, prepared protocol.Image) image.Image {
	t.Helper()
	result, format, err := image.Decode(bytes.NewReader(prepared.Data))
	if err != nil || prepared.MediaType != "image/"+format || format != "png" && format != "jpeg" ||
		len(prepared.Data) > maxBytes || max(result.Bounds().Dx(), result.Bounds().Dy()) > MaxSide {
		t.Fatalf("%s is %d bytes of %s: %v", prepared.MediaType, len(prepared.Data), format, err)
	}
	return result
}

func prepared(t testing.TB, data []byte) image.Image {
	t.Helper()
	result, err := Prepare("a.png", data)
	if err != nil || !Is(data) {
		t.Fatalf("recognised: %v, error: %v", Is(data), err)
	}
	return opened(t, result)
}

// marked is blue, with a red top left corner.
func marked(width, height int) *image.RGBA {
	out := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(out, out.Rect, image.NewUniform(color.RGBA{B: 255, A: 255}), image.Point{}, draw.Src)
	draw.Draw(out, image.Rect(0, 0, width/2, height/2), image.NewUniform(color.RGBA{R: 255, A: 255}), image.Point{}, draw.Src)
	return out
}

func isRed(c color.Color) bool {
	r, _, b, _ := c.RGBA()
	return r > 0xc000 && b < 0x4000
}

func TestANineThousandPixelImageIsScaled(t *testing.T) {
	for from, to := range map[image.Point]image.Point{{9000, 90}: {2000, 20}, {45, 9000}: {10, 2000}, {9000, 2}: {2000, 1}, {2001, 10}: {2000, 9}} {
		result := prepared(t, encoded(t, png.Encode, marked(from.X, from.Y)))
		if result.Bounds().Size() != to || to.Y > 1 && (!isRed(result.At(0, 0)) || isRed(result.At(to.X-1, to.Y-1))) {
			t.Errorf("%v became %v, with corner %v", from, result.Bounds(), result.At(0, 0))
		}
	}
}

func TestEveryFormatBecomesPNGOrJPEGWhateverItsName(t *testing.T) {
	webp, err := os.ReadFile("testdata/halves.webp")
	if err != nil {
		t.Fatal(err)
	}
	source := marked(40, 20)
	for i, data := range [][]byte{
		webp, encoded(t, asJPEG, source), encoded(t, bmp.Encode, source),
		encoded(t, func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) }, source),
		encoded(t, func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }, source),
	} {
		if result := prepared(t, data); result.Bounds().Dx() != 40 || !isRed(result.At(2, 2)) {
			t.Errorf("format %d gave %v", i, result.Bounds())
		}
	}
	small := encoded(t, png.Encode, source)
	if result, _ := Prepare("a.jpg", small); !bytes.Equal(result.Data, small) || result.Name != "a.jpg" {
		t.Error("an image within the limits was changed")
	}
	if Is([]byte("BMW sales, by month")) || Is(nil) {
		t.Error("text is taken for an image")
	}
}

func TestAPNGLosesItsSideChunksEvenIfTheyAreDamaged(t *testing.T) {
	clean := encoded(t, png.Encode, marked(40, 20))
	const afterHeader = 33
	noted := string(clean[:afterHeader]) + "\x00\x00\x00\x03iCCPGPS????" + string(clean[afterHeader:]) + "trailing bytes"
	if result, err := Prepare("a.png", []byte(noted)); err != nil || !bytes.Equal(result.Data, clean) {
		t.Errorf("got %q, %v", result.Data, err)
	}
}

func TestAHeavyImageFitsTheByteLimitOnWhite(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 700, 700))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix[700*4*32:])
	if r, _, _, _ := prepared(t, encoded(t, png.Encode, noise)).At(0, 0).RGBA(); r < 0xf000 {
		t.Errorf("a transparent pixel has red %#x", r)
	}
}

func withOrientation(photo []byte, orientation byte) []byte {
	exif := "Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00GPS"
	return append([]byte("\xff\xd8\xff\xe1\x00"+string(rune(len(exif)+2))+exif), photo[2:]...)
}

func TestAPhotoIsTurnedUprightAndLosesItsExif(t *testing.T) {
	photo := encoded(t, asJPEG, marked(64, 32))
	for orientation, corner := range map[byte]image.Point{1: {0, 0}, 2: {63, 0}, 3: {63, 31}, 4: {0, 31}, 5: {0, 0}, 6: {31, 0}, 7: {31, 63}, 8: {0, 63}} {
		result, err := Prepare("a.jpg", withOrientation(photo, orientation))
		if err != nil || bytes.Contains(result.Data, []byte("GPS")) {
			t.Fatalf("Exif is kept, or %v", err)
		}
		if upright := opened(t, result); !isRed(upright.At(corner.X, corner.Y)) || (upright.Bounds().Dx() == 32) != (orientation >= 5) {
			t.Errorf("orientation %d: %v is not red in %v", orientation, corner, upright.Bounds())
		}
	}
}

func TestABadImageIsRefusedByCause(t *testing.T) {
	good := encoded(t, png.Encode, marked(300, 300))
	vast := bytes.Clone(good)
	binary.BigEndian.PutUint64(vast[16:], 60_000<<32|60_000)
	binary.BigEndian.PutUint32(vast[29:], crc32.ChecksumIEEE(vast[12:29]))
	for cause, data := range map[string][]byte{
		"damaged": good[:len(good)/2], "60000×60000": vast, "not a PNG": []byte("\x00\x00\x00\x18ftypheic"), "not a PNG, JPEG": []byte("\x00\x00\x00\x18ftypavif"), "64 MiB": make([]byte, MaxFileBytes+1),
	} {
		if _, err := Prepare("a.png", data); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestATallImageIsSliced(t *testing.T) {
	tall := encoded(t, png.Encode, marked(20, 4500))
	pieces, whole, err := Slices("page", tall, 3)
	if err != nil || !whole || len(pieces) != 3 {
		t.Fatalf("%d pieces, whole %v, %v", len(pieces), whole, err)
	}
	if last := opened(t, pieces[2]); last.Bounds().Size() != image.Pt(20, 500) || isRed(last.At(0, 0)) || !isRed(opened(t, pieces[1]).At(0, 0)) {
		t.Errorf("the last piece is %v", last.Bounds())
	}
	if pieces, whole, _ = Slices("page", tall, 2); whole || len(pieces) != 2 {
		t.Errorf("%d pieces, whole %v", len(pieces), whole)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(encoded(f, png.Encode, marked(2, 2)))
	f.Add(withOrientation([]byte("\xff\xd8\xff\xda"), 6))
	f.Fuzz(func(t *testing.T, data []byte) {
		if bare := barePNG(data); len(bare) > len(data) {
			t.Errorf("%d bytes became %d", len(data), len(bare))
		}
		if turned := turn(marked(4, 2), orientation(exifOf(data, "jpeg"))); len(turned.Pix) != 4*2*4 {
			t.Errorf("turned into %v", turned.Rect)
		}
	})
}

func BenchmarkTwelveMegapixelPhoto(b *testing.B) {
	photo := withOrientation(encoded(b, asJPEG, marked(4000, 3000)), 6)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Prepare("a.jpg", photo); err != nil {
			b.Fatal(err)
		}
	}
}
