"""A line chart drawn with Pillow, so that the code also runs on our probes."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 560, 400
LEFT, RIGHT, TOP, BOTTOM = 90, 530, 50, 330


def line_chart(values: list[float], title: str, x_label: str, y_label: str, path: Path) -> None:
    font = ImageFont.truetype("DejaVuSans.ttf", 16)
    image = Image.new("L", (WIDTH, HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.font = font
    ceiling = round(max(values) + 0.1, 1)

    def point(x: float, y: float) -> tuple[float, float]:
        return LEFT + (RIGHT - LEFT) * x / len(values), BOTTOM - (BOTTOM - TOP) * y / ceiling

    draw.rectangle((LEFT, TOP, RIGHT, BOTTOM), outline="black")
    for tick in range(5):
        x, y = len(values) * tick / 4, ceiling * tick / 4
        draw.text((point(x, 0)[0], BOTTOM + 16), f"{x:.0f}", anchor="mm")
        draw.text((LEFT - 8, point(0, y)[1]), f"{y:.1f}", anchor="rm")
    draw.line([point(x, y) for x, y in enumerate(values, start=1)], fill="black", width=2)
    draw.text(((LEFT + RIGHT) / 2, TOP / 2), title, anchor="mm")
    draw.text(((LEFT + RIGHT) / 2, BOTTOM + 45), x_label, anchor="mm")

    label = Image.new("L", (BOTTOM - TOP, 30), "white")
    ImageDraw.Draw(label).text((label.width / 2, 15), y_label, font=font, anchor="mm")
    image.paste(label.rotate(90, expand=True), (12, TOP))
    image.save(path, optimize=True)
