"""Yes-or-no questions that need both a photo and a document, by each way of answering them.

    uv run python benchmarks/photo_checks.py RUN [--ways ask,read] [--skip 22]

    ask    the default
    read   the photo only picks the passage, as for "What does this mean?"

The pictures are drawn, and the documents and questions are model-written. Each thing is asked
about twice, once with each answer. The first `--skip` things were tuned on.
"""

import argparse
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from PIL import Image, ImageDraw, ImageFont
from shared import interval, resumed

from holdgaze import Assistant, Index
from holdgaze.answer import plan_photos
from holdgaze.core.language import opening_verdict
from holdgaze.core.sentences import sentences
from holdgaze.tools.photo import MatchPhotos

# Its name, its document's rule, the question, and what it shows for a yes and for a no.
THINGS = [
    ("Boiler B-20", "The pressure must be between 1.0 and 2.5 bar.",
     "Is this pressure safe?", "1.6 bar", "3.4 bar"),
    ("Fire door seal", "Replace the seal when its wear strip is red. A green strip is sound.",
     "Do I need to replace this seal?", "red", "green"),
    ("Vaccine fridge", "Vaccines must be kept between 2 °C and 8 °C.",
     "Is this fridge cold enough?", "5 °C", "13 °C"),
    ("Goods lift", "The lift may carry up to 450 kg.", "Is this load allowed?", "380 kg", "610 kg"),
    ("Water filter", "A blue indicator means that the filter is fresh. Orange means it is spent.",
     "Is this filter still good?", "blue", "orange"),
    ("Forklift battery", "Charge the battery when it is below 20%.",
     "Should I charge this now?", "12%", "74%"),
    ("Van tyre", "Inflate a tyre that has less than 36 psi.",
     "Does this need more air?", "28 psi", "41 psi"),
    ("Scaffold tag", "A scaffold with a green tag may be climbed. Keep off one with a red tag.",
     "May I climb this scaffold?", "green", "red"),
    ("Noise meter", "Wear ear defenders wherever the noise is above 85 dB.",
     "Do I need ear defenders at this level?", "97 dB", "62 dB"),
    ("Archive humidity", "Report a humidity above 55% to the caretaker.",
     "Must this be reported?", "71%", "43%"),
    ("Hot counter", "Food may be served only while it is at 63 °C or hotter.",
     "Can I serve from this?", "71 °C", "54 °C"),
    ("Oxygen cylinder", "Swap the cylinder once it falls under 50 bar.",
     "Do I have to swap this one?", "35 bar", "140 bar"),
    ("Crane anemometer", "Lifting must stop in a wind of over 38 km/h.",
     "May we go on lifting in this?", "21 km/h", "52 km/h"),
    ("Parcel scale", "A parcel heavier than 25 kg needs two people.",
     "Can I carry this alone?", "17 kg", "31 kg"),
    ("Pool tester", "The pool may open when its pH is from 7.2 to 7.8.",
     "Can the pool open with this?", "7.4", "6.5"),
    ("Server rack", "Call the engineer if the inlet is warmer than 27 °C.",
     "Should I call someone about this?", "33 °C", "22 °C"),
    ("Generator tank", "The tank must hold at least 120 litres before a night shift.",
     "Is this enough for tonight?", "165 litres", "85 litres"),
    ("Brake disc gauge", "A disc thinner than 22 mm fails the inspection.",
     "Does this pass?", "24 mm", "19 mm"),
    ("Mains monitor", "The supply is normal between 216 and 253 V.",
     "Is this reading normal?", "231 V", "198 V"),
    ("Compressor hours", "The oil is changed after 500 hours of running.",
     "Is an oil change due on this?", "640 hours", "310 hours"),
    ("Timber moisture", "Timber can be painted at a moisture of 16% or less.",
     "Is this too wet to paint?", "23%", "11%"),
    ("Lathe speed", "Never run the large chuck faster than 1800 rpm.",
     "Is this speed all right?", "1200 rpm", "2400 rpm"),
    ("Sample freezer", "Samples spoil if the freezer is warmer than -18 °C.",
     "Are the samples at risk with this?", "-9 °C", "-24 °C"),
    ("Gas detector", "Leave the room when carbon monoxide passes 35 ppm. Test it every 6 months.",
     "Can I stay with this showing?", "12 ppm", "58 ppm"),
    ("Torque wrench", "Wheel nuts are tightened to between 110 and 130 Nm.",
     "Is this setting correct?", "120 Nm", "95 Nm"),
    ("Loading bay", "Vehicles taller than 3.8 m can't enter.",
     "Will this one fit?", "3.2 m", "4.3 m"),
    ("Office lighting", "A desk needs no less than 300 lux.",
     "Is this too dim?", "180 lux", "470 lux"),
    ("Drone battery", "Do not take off with under 40% charge.",
     "May I take off with this?", "85%", "26%"),
    ("River gauge", "The ford closes when the water is over 60 cm deep.",
     "Is the ford closed at this level?", "95 cm", "34 cm"),
    ("Proving oven", "Dough proves best from 26 to 32 °C. Above 45 °C the yeast dies.",
     "Is this a good temperature for the dough?", "29 °C", "52 °C"),
    ("Printer drum", "Order a new drum once the counter has passed 9000 pages.",
     "Should I order one at this count?", "9650", "4120"),
    ("Blood donor scale", "Donors must weigh more than 50 kg.",
     "Is this person too light to donate?", "46 kg", "73 kg"),
    ("Safety gloves", "Yellow gloves are for chemicals. Grey ones give no protection from them.",
     "Can I handle acid in these?", "yellow", "grey"),
    ("Machine lamp", "Open the guard only while the lamp is blue. Red means it is running.",
     "May I open the guard with this lamp?", "blue", "red"),
]  # fmt: skip
COLOURS = {"red", "green", "blue", "orange", "yellow", "grey"}


class Case(NamedTuple):
    id: str
    question: str
    photo: Image.Image
    is_yes: bool


def drawn(name, shown):
    photo = Image.new("RGB", (768, 576), "#d5d8dc")
    pen = ImageDraw.Draw(photo)
    pen.text((384, 90), name, "black", ImageFont.load_default(56), "mm")
    pen.rounded_rectangle((134, 190, 634, 450), 24, shown if shown in COLOURS else "#14181c")
    if shown not in COLOURS:
        pen.text((384, 320), shown, "white", ImageFont.load_default(120), "mm")
    return photo


def cases(things):
    return [
        Case(f"{name}: {shown}", question, drawn(name, shown), shown == yes)
        for name, _, question, yes, no in things
        for shown in (yes, no)
    ]


def asked(assistant, way, case):
    as_read = patch.object(
        plan_photos, "CheckPhotos", lambda asked, _, pictures, __: MatchPhotos(asked, pictures)
    )
    with as_read if way == "read" else nullcontext():
        answer = assistant.ask(case.question, image=case.photo)
    verdicts = (opening_verdict(each) for each in sentences(answer.answer))
    verdict = next((each for each in verdicts if each is not None), None)
    row = {
        "answer": answer.answer,
        "draft": answer.trace.draft,
        "ran": answer.ran,
        "notes": answer.notes,
    }
    return row | {"verdict": None if answer.abstained else verdict}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("run", type=Path)
    parser.add_argument("--ways", default="ask,read")
    parser.add_argument("--skip", type=int, default=22)
    parser.add_argument("--count", type=int, default=len(THINGS))
    given = parser.parse_args()
    index = Index(given.run / "index")
    (folder := given.run / "documents").mkdir(parents=True, exist_ok=True)
    for name, rule, *_ in THINGS:
        (folder / f"{name}.md").write_text(f"# {name}\n\n{rule}\n", "utf-8")
    index.sync(folder)
    own = cases(THINGS[given.skip :][: given.count])
    for way in given.ways.split(","):
        rows = resumed(given.run / f"{way}.jsonl", own, partial(asked, Assistant(index), way))
        verdicts = [(row["verdict"], case.is_yes) for row, case in zip(rows, own, strict=True)]
        print(f"{way}, of {len(rows)}, {sum(row['ran'] == 'mad' for row in rows)} by MAD-RAG")
        print("  right:", interval([said == truth for said, truth in verdicts]))
        print("  wrong:", interval([said == (not truth) for said, truth in verdicts]))


if __name__ == "__main__":
    main()
