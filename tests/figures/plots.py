"""Saves one plot in each of matplotlib's usual formats, in the current folder."""

import matplotlib.pyplot as plt
import numpy as np

figure, (curves, image) = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
x = np.linspace(0, 10, 200)
curves.plot(x, np.sin(x), label=r"$\alpha = 0.5$")
curves.plot(x, np.cos(x), "--", label="baseline")
curves.set(xlabel="Time (µs)", ylabel="Amplitude")
curves.legend(loc="lower left", framealpha=1)
figure.colorbar(image.imshow(np.add.outer(x, np.sin(x))))
figure.suptitle("Damped response ± 5%", fontsize=20)

for name in ("png", "jpg", "webp", "tif", "pdf", "svg", "svgz", "eps", "ps"):
    figure.savefig(f"plot.{name}")
figure.savefig("landscape.eps", orientation="landscape")
figure.savefig("lzw.tif", pil_kwargs={"compression": "tiff_lzw"}, transparent=True)
with plt.rc_context({"svg.fonttype": "none", "ps.fonttype": 42}):
    figure.savefig("text.svg")
    figure.savefig("truetype.eps")
