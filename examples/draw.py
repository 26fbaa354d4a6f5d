"""Draw the examples' pictures: the manual's figures, and a "photo" of the dishwasher's panel.

Run it from anywhere with `uv run python examples/draw.py`.
"""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

HERE = Path(__file__).parent
SIDE = 512


def snowflake(pen: ImageDraw.ImageDraw, colour: str) -> None:
    def point(start: tuple[float, float], degrees: float, length: float) -> tuple[float, float]:
        angle = math.radians(degrees)
        return start[0] + length * math.cos(angle), start[1] + length * math.sin(angle)

    for arm in range(30, 390, 60):
        pen.line([(256, 256), point((256, 256), arm, 190)], colour, 20)
        fork = point((256, 256), arm, 115)
        for side in (-50, 50):
            pen.line([fork, point(fork, arm + side, 65)], colour, 16)


def drop(pen: ImageDraw.ImageDraw, colour: str) -> None:
    pen.ellipse((136, 205, 376, 445), colour)
    pen.polygon([(256, 60), (149, 270), (363, 270)], colour)


def padlock(pen: ImageDraw.ImageDraw, colour: str) -> None:
    pen.rounded_rectangle((171, 70, 341, 340), 85, outline=colour, width=30)
    pen.rounded_rectangle((126, 220, 386, 440), 24, colour)
    pen.ellipse((231, 280, 281, 330), "black")
    pen.rectangle((246, 320, 266, 385), "black")


LIGHTS = {
    "snowflake": (snowflake, "#ff4a3d"),
    "drop": (drop, "#3da5ff"),
    "padlock": (padlock, "#ffc53d"),
}


def light(name: str) -> Image.Image:
    picture = Image.new("RGB", (SIDE, SIDE), "black")
    draw, colour = LIGHTS[name]
    draw(ImageDraw.Draw(picture), colour)
    return picture


def panel(lit: str) -> Image.Image:
    """The front of the machine with one light on, a little askew and grainy, as a phone sees it."""
    picture = Image.new("RGB", (800, 620), "#b9bdc2")
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((120, 110, 680, 510), 28, "black")
    picture.paste(light(lit).resize((340, 340)), (160, 140))
    for top, label in ((190, "Start"), (330, "Eco")):
        pen.ellipse((545, top, 635, top + 90), "#2b2e33", "#777c84", 3)
        pen.text((590, top + 45), label, "#d5d8dc", ImageFont.load_default(22), "mm")
    photo = picture.rotate(3, Image.Resampling.BICUBIC).crop((80, 70, 720, 550))
    pixels = np.asarray(photo.filter(ImageFilter.GaussianBlur(1)), float)
    grain = np.random.default_rng(0).normal(8, 3, pixels.shape)
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    for name in LIGHTS:
        light(name).resize((192, 192), Image.Resampling.LANCZOS).save(
            HERE / "manuals" / "figures" / f"{name}.png"
        )
    panel("snowflake").save(HERE / "panel.jpg", quality=88)
    panel("padlock").save(HERE / "panel-2.jpg", quality=88)
