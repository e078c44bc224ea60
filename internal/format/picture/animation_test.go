package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"testing"
)

func TestAnAnimationGivesItsFirstFrame(t *testing.T) {
	frame := func(c color.RGBA) *image.Paletted { return image.NewPaletted(image.Rect(0, 0, 8, 8), color.Palette{c}) }
	var file bytes.Buffer
	frames := []*image.Paletted{frame(color.RGBA{R: 255, A: 255}), frame(color.RGBA{B: 255, A: 255})}
	if err := gif.EncodeAll(&file, &gif.GIF{Image: frames, Delay: []int{1, 1}}); err != nil {
		t.Fatal(err)
	}
	if got := prepared(t, file.Bytes()).At(4, 4); !isRed(got) {
		t.Errorf("got %v, want the first frame's red", got)
	}
}
