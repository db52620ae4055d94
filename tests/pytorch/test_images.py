"""Pictures against Pillow, and `std/image` against torchvision."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image, ImageOps
from torchvision.transforms import InterpolationMode, functional

CAT = Image.fromarray(skimage.data.chelsea()[40:131, 100:227])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_every_kind_of_png_converts_as_in_pillow(mode, cg):
    picture = CAT.convert(mode)
    if "A" in mode:
        picture.putalpha(CAT.convert("L"))
    picture.save("a.PNG")
    kinds = {"rgb": "u8[?, ?, 3]", "rgba": "u8[?, ?, 4]", "l": "u8[?, ?]"}
    found = cg.values("(" + ", ".join(f'{name} = load("a.PNG") as {ty}' for name, ty in kinds.items()) + ")")
    for name in kinds:
        np.testing.assert_array_equal(found[name], picture.convert(name.upper()))


@pytest.mark.parametrize("extension", ["jpg", "webp", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright(extension, orientation, cg):
    exif = Image.Exif()
    exif[0x0112] = orientation
    CAT.save(f"a.{extension}", exif=exif, quality=95, progressive=orientation % 2)
    expected = np.array(ImageOps.exif_transpose(Image.open(f"a.{extension}")), int)
    found = cg.value(f'load("a.{extension}")')
    assert found.shape == expected.shape and abs(found - expected).mean() < 1


def test_cmyk_sixteen_bits_and_a_wrong_extension(cg):
    CAT.convert("CMYK").save("cmyk.png", "JPEG", quality=95)
    assert abs(cg.value('load("cmyk.png")') - np.array(Image.open("cmyk.png").convert("RGB"), int)).mean() < 1
    deep = np.arange(0, 65536, 257, np.uint16).reshape(16, 16)
    Image.fromarray(deep).save("deep.png")
    np.testing.assert_array_equal(cg.value('load("deep.png") as u16[?, ?]'), deep)
    np.testing.assert_array_equal(cg.value('load("deep.png")')[..., 0], deep // 257)


@pytest.mark.parametrize("extension", ["jpg", "webp", "png"])
def test_a_picture_that_is_cut_short_is_refused(extension, cg):
    CAT.save(f"a.{extension}")
    whole = Path(f"a.{extension}").read_bytes()
    Path(f"a.{extension}").write_bytes(whole[: len(whole) * 3 // 4])
    assert "cut short" in cg.refusal(f'sum(load("a.{extension}"))')


def test_a_saved_picture_opens_in_pillow(cg):
    CAT.save("a.png")
    cg.run('import "std/image"\nsave("b.png", image.to_bytes(image.to_float(load("a.png"))))')
    np.testing.assert_array_equal(Image.open("b.png"), CAT)


@pytest.mark.parametrize("bicubic", [False, True])
def test_resizing_and_cropping_are_torchvisions(bicubic, cg):
    CAT.save("a.png")
    x, mode = functional.to_tensor(CAT), InterpolationMode.BICUBIC if bicubic else InterpolationMode.BILINEAR
    flag = f"bicubic = {str(bicubic).lower()}"
    cases = {
        **{
            f"image.resize(x, {h}, {w}, {flag})": functional.resize(x, [h, w], mode)
            for h, w in [(30, 200), (91, 7), (1, 1)]
        },
        f"image.resize_shorter(x, 40, {flag})": functional.resize(x, 40, mode),
        "image.center_crop(x, 20, 22)": functional.center_crop(x, [20, 22]),
        "image.crop(x, 3, 5, 20, 21)": functional.crop(x, 3, 5, 20, 21),
        "image.normalize(x, [0.1, 0.2, 0.3], [1, 2, 3])": functional.normalize(x, [0.1, 0.2, 0.3], [1, 2, 3]),
    }
    found = cg.values(f"({', '.join(cases)})", 'import "std/image"\nlet x = image.to_float(load("a.png"))')
    for index, expected in enumerate(cases.values()):
        torch.testing.assert_close(torch.from_numpy(found[str(index)]), expected, rtol=0, atol=2e-5)
