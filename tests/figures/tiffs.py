"""Writes four quarters in many kinds of TIFF, in the current folder.

A name starts with how its quarters should look: `grey`, `colour`, `mask` or `gap`.
"""

from typing import Any

import numpy as np
from PIL import Image, ImageCms
from tifffile import imwrite


def quarters(*values: Any) -> Any:
    """The size is no multiple of a tile, nor of a byte's worth of pixels."""
    corners = np.array([values[:2], values[2:]])
    return corners.repeat(23, axis=0).repeat(35, axis=1)


STEPS = quarters(0, 1, 2, 3)
GREY = (STEPS * 85).astype("uint8")
COLOUR = quarters((255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)).astype("uint8")
MASK = STEPS % 2 == 1

for kind in ("uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"):
    imwrite(f"grey-{kind}.tif", (STEPS * 7 + (5 if kind[0] == "u" else -9)).astype(kind))
for kind in ("float16", "float32", "float64"):
    imwrite(f"grey-{kind}.tif", (STEPS * 300 - 450).astype(kind))
imwrite("grey-unit.tif", STEPS / 3)
imwrite("grey-tiny.tif", STEPS * 1e-12, compression="zlib", predictor=True)
imwrite("grey-complex.tif", (STEPS * (3 + 4j)).astype("complex64"))
imwrite("grey-inverted.tif", (-STEPS).astype("int16"), photometric="miniswhite")
imwrite("grey-2-bits.tif", STEPS.astype("uint8"), bitspersample=2)
imwrite("grey-12-bits.tif", (STEPS * 1365).astype("uint16"), bitspersample=12)
imwrite("grey-big.tif", (STEPS * 99).astype("uint16"), bigtiff=True, byteorder=">")
imwrite("grey-imagej.tif", np.stack([STEPS, -STEPS]).astype("float32"), imagej=True)
imwrite("grey-ome.ome.tif", np.stack([GREY, ~GREY]), metadata={"axes": "ZYX"})
imwrite("grey-turned.tif", GREY[::-1, ::-1], extratags=[(274, "H", 1, 3, False)])
hot = (STEPS * 100 + 400).astype("uint16")
hot[0, 0] = 65535
imwrite("grey-hot-pixel.tif", hot)

for method in ("lzw", "zlib", "packbits", "lzma", "zstd"):
    imwrite(f"colour-{method}.tif", COLOUR, compression=method, rowsperstrip=16)
for method in ("lzw", "zstd"):
    options: dict[str, Any] = {"compression": method, "predictor": True, "tile": (32, 32)}
    imwrite(f"grey-{method}-tiles.tif", (STEPS * 99).astype("uint16"), byteorder=">", **options)
imwrite("colour-jpeg.tif", COLOUR, compression="jpeg")
imwrite("colour-12-in-16.tif", COLOUR.astype("uint16") * 16)
imwrite("colour-float.tif", COLOUR.astype("float32"), photometric="rgb")
planes = COLOUR.transpose(2, 0, 1)
imwrite("colour-planar.tif", planes, photometric="rgb", planarconfig="separate", tile=(16, 16))
bands = np.dstack([COLOUR, GREY, GREY])
imwrite("colour-bands.tif", bands, photometric="minisblack", planarconfig="contig")
clear = quarters((255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0))
for alpha in ("assocalpha", "unassalpha"):
    imwrite(f"colour-{alpha}.tif", clear.astype("uint8"), extrasamples=[alpha])
palette = np.zeros((3, 256), "uint16")
palette[:, :4] = [[65535, 0, 0, 65535], [0, 65535, 0, 65535], [0, 0, 65535, 65535]]
imwrite("colour-palette.tif", STEPS.astype("uint8"), colormap=palette)
for mode in ("CMYK", "YCbCr", "P"):
    Image.fromarray(COLOUR).convert(mode).save(f"colour-pillow-{mode}.tif")
profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(Image.fromarray(COLOUR))
lab.save("colour-pillow-lab.tif")

imwrite("mask-bool.tif", MASK, photometric="minisblack")
imwrite("mask-labels.tif", MASK.astype("uint8"))
Image.fromarray(MASK).save("mask-fax.tif", compression="group4")

imwrite("gap-nan.tif", quarters(20, 21, 22, np.nan))
no_data = [(42113, "s", 0, "-9999", False)]
imwrite("gap-no-data.tif", quarters(20, 21, 22, -9999).astype("int16"), extratags=no_data)
