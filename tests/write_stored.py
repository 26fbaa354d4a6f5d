"""Write one of everything that a user stores, and pack it as `data/stored-NAME.tar.gz`.

Run it at a release that changes a stored format, with the release's name as its argument.
Stored files record their own paths, so it works in /srv/example, and removes that afterwards.
"""

import base64
import json
import os
import shutil
import sys
import tarfile
import zipfile
from email.message import EmailMessage
from pathlib import Path

import tiny_models
from serving import add_user, converse, serving, until

from holdgaze import Index, Settings
from holdgaze.cli import main

TESTS = Path(__file__).resolve().parent
EXAMPLES = TESTS.parent / "examples"
COMPANY = EXAMPLES / "company/files"
HOME = Path("/srv/example")
READER, VISION_MODEL = "google/flan-t5-base", "HuggingFaceTB/SmolVLM-500M-Instruct"
QUESTIONS = {
    "How many days of annual leave do full-time employees get?": "27",
    "How many unused days may be carried over?": "5",
    "Within how many days are Cordillera's invoices payable?": "45",
    "For how many months does the supply agreement run?": "36",
}


def write_files():
    (files := Path("files")).mkdir()
    shutil.copy(COMPANY / "policies/leave.md", files)
    shutil.copy(COMPANY / "equipment.csv", files)
    shutil.copy(EXAMPLES / "manuals/figures/drop.png", files)
    (files / "damaged.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    with zipfile.ZipFile(files / "contracts.zip", "w") as archive:
        archive.write(COMPANY / "contracts/cordillera-green-coffee.md", "coffee/cordillera.md")
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ana@example.com", "New prices"
    mail["Date"] = "Mon, 03 Mar 2025 09:00:00 +0000"
    mail.set_content("The new price list is attached.")
    mail.add_attachment((COMPANY / "prices/price-list-2025.md").read_text(), filename="prices.md")
    (files / "prices.eml").write_bytes(bytes(mail))


def write_index():
    index = Index("kb")
    index.sync("files")
    metadata = {"team": "support", "year": 2025}
    index.add("tickets/7", "The cupping lab's door code is 4417.", metadata=metadata)


def write_upload_and_conversations():
    def ask(client, conversation, question, mark, images=()):
        body = {"question": question, "images": images}
        turn = client.post(f"/api/conversations/{conversation}/turns", json=body).json()["turn"]
        shown = f"/api/conversations/{conversation}"
        until(lambda: not client.get(shown).json()["turns"][-1]["is_running"])
        client.patch(f"/api/turns/{turn['id']}", json=mark).raise_for_status()

    def start(client, title, *under):
        return client.post("/api/conversations", json={"title": title, "under": under}).json()["id"]

    with serving(Settings(index="kb", model=READER)) as client:
        kettle = (EXAMPLES / "manuals/kettle.txt").read_bytes()
        client.put("/api/files/kettle.txt", content=kettle).raise_for_status()
        leave = start(client, "Leave", str(HOME / "files/leave.md"))
        ask(client, leave, next(iter(QUESTIONS)), {"mark": "right"})
        correction = {"mark": "wrong", "expected": "After 7 calendar days"}
        ask(client, leave, "When is a doctor's note needed?", correction)
    with serving(Settings(index="kb", model=VISION_MODEL, max_new_tokens=12)) as client:
        photo = base64.b64encode((EXAMPLES / "manuals/figures/drop.png").read_bytes()).decode()
        images = [f"data:image/png;base64,{photo}"]
        ask(client, start(client, "A symbol"), "What is this?", {"mark": "wrong"}, images)


def write_user():
    with serving(Settings(index="kb", model=READER)) as client:
        ana = add_user(client, "ana", HOME / "files/leave.md", where=["type=md"])
        ana.put("/api/files/bike.txt", content="My bike is in rack 12.").raise_for_status()
        converse(ana, "Which rack is my bike in?")


def write_calibration():
    rows = ({"id": n, "question": q, "answers": [a]} for n, (q, a) in enumerate(QUESTIONS.items()))
    write_rows(Path("questions.jsonl"), rows)
    options = "--index", "kb", "--model", READER, "--error-rate", 0.9, "--out", "calibration"
    run("calibrate", "questions.jsonl", *options)


def write_lights():
    (lights := Path("lights")).mkdir()
    corpus = ({"id": n, "title": f"Light {n}", "text": f"It means salt {n}."} for n in range(10))
    write_rows(lights / "corpus.jsonl", corpus)
    questions = (
        {"id": n, "question": f"What does light {n} mean?", "answers": ["salt"], "gold": [n]}
        for n in range(10)
    )
    write_rows(lights / "questions.jsonl", questions)


def write_run():
    run("eval", "lights", "--model", READER, "--methods", "rag", "--limit", 2, "--out", "run")


def write_adapter():
    """Without its base, which is seeded, or its working files, which are large."""
    tiny_models.save("llama", "llama")
    run("train", "lights", "--model", "llama", "-k", 3, "--steps", 8, "--stages", "sft")
    shutil.rmtree("llama")
    shutil.rmtree("adapter/work")


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def run(*arguments):
    assert main([*map(str, arguments)]) == 0


def pack(name, steps):
    os.environ.update(HOLDGAZE_RERANKER="none", HOLDGAZE_VERIFIER="none")
    HOME.mkdir(parents=True)
    os.chdir(HOME)
    try:
        for step in steps:
            step()
        with tarfile.open(TESTS / f"data/stored-{name}.tar.gz", "w:gz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    served = write_files, write_index, write_upload_and_conversations, write_user
    pack(sys.argv[1], [*served, write_calibration, write_lights, write_run, write_adapter])
