import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, noise

import holdgaze
from holdgaze.cli.terminal import progress_bar

HIT = {
    "document_title",
    "date",
    "id",
    "text",
    "score",
    "path",
    "page",
    "boxes",
    "start_s",
    "end_s",
    "chain",
    "metadata",
    "stale",
}
HIT |= {"lines"}


@pytest.fixture
def configured(tiny, folder):
    (folder / "a.md").write_text("# Pump\n\n[bold]It\x1b[2J hums.[/bold]")
    noise(0).save("photo.png")
    settings = {
        "embedder": tiny("embedder"),
        "picture_embedder": "none",
        "reranker": "none",
        "verifier": "none",
        "model": tiny("llava"),
        "max_new_tokens": 4,
    }
    Path("holdgaze.toml").write_text(
        "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    )


@pytest.mark.slow
def test_the_readmes_photo_question_is_answered_from_the_picture_and_the_manual(cli):
    """On the real default models."""
    shutil.copytree(ROOT / "examples", "examples")
    readme = (ROOT / "README.md").read_text()
    command = shlex.split(re.search(r"uv run holdgaze (.*--image.*)", readme)[1])
    status, out, _ = cli(*command)
    answer, _, source, quote = out.splitlines()[:4]
    assert status == 0
    assert "refill the salt tank" in answer.lower()
    assert source == "[1] examples/manuals/dishwasher.md"
    assert "You should refill the salt tank" in quote
    assert "auto ran mad:alpha=0.5, HuggingFaceTB/SmolVLM-500M-Instruct" in out

    other_photo = [word.replace("panel.jpg", "panel-2.jpg") for word in command]
    assert "five seconds" in json.loads(cli(*other_photo, "--json")[1])["answer"]
    no_manual = json.loads(cli(*command, "--method", "closed", "--json")[1])
    assert "salt" not in no_manual["answer"]
    assert (no_manual["basis"], no_manual["citations"]) == ("picture", [])

    assert "The picture was matched to [1] Dishwasher DW-40 > Red snowflake light" in out

    noise(0).convert("L").point(lambda _: 0).convert("RGB").resize((300, 200)).save("dark.png")
    seen = json.loads(
        cli("ask", "What colour is this picture?", "--image", "dark.png", "--json")[1]
    )
    assert (seen["basis"], "black" in seen["answer"].lower()) == ("picture", True)

    text_only = json.loads(cli("ask", "How long does the kettle's guarantee last?", "--json")[1])
    assert re.search("(three|3) years", text_only["answer"])
    assert text_only["basis"] == "documents"
    assert set(text_only["citations"][0]) == HIT | {
        "n",
        "quote",
        "support",
        "frame_s",
        "sheet",
        "rows",
        "row_count",
    }


def test_the_json_of_each_command(cli, configured, folder):
    def run(*arguments):
        status, out, err = cli(*arguments, "--json")
        result = json.loads(out)
        assert (status, err.splitlines()) == (0, result.get("notes", []))
        return result

    file = {"path": str(folder / "a.md"), "status": "added", "passages": 1, "reason": None}
    assert run("index", folder) == {"files": [file]}
    assert run("status")["files"] == [file]
    [hit] = run("search", "pump")["hits"]
    assert set(hit) == HIT
    answer = run("ask", "Why?", "--image", "photo.png", "--image", "photo.png")
    assert set(answer) >= {
        "answer",
        "abstained",
        "basis",
        "citations",
        "passages",
        "method",
        "model",
        "seconds",
    }
    assert answer["passages"][0]["id"] == hit["id"]
    assert run("remove", folder) == {"files": [file | {"status": "removed", "passages": 0}]}


def test_a_file_that_fails_gives_status_1_and_stays_listed(cli, configured, folder):
    (folder / "bad.pdf").write_text("no")
    for command, status in ((["index", folder], 1), (["status"], 0)):
        outcome = cli(*command)
        assert outcome[0] == status
        assert "failed   docs/bad.pdf: It is damaged" in outcome[1]


def test_a_document_cannot_drive_the_terminal(cli, configured, folder):
    cli("index", folder)
    assert "[bold]It\ufffd[2J hums.[/bold]" in cli("search", "pump")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("index docs missing", "missing does not exist"),
        ("ask Why? --from missing", "missing does not exist"),
        ("ask Why? --from docs --image missing.jpg", "missing.jpg does not exist"),
        ("ask Why? --from docs --image docs/a.md", "not a readable picture"),
        ("ask Why? --from docs --image docs", "can't be read as a picture"),
        ("ask Why? --from docs --method magic", "Choose from closed, rag, swap, dual, mad"),
        (
            "ask Why? --from docs --model ./no/such/folder",
            "is not a folder and can't be downloaded",
        ),
        ("ask Why? --from docs --model docs", "can't be loaded as a generator"),
        ("ask Why? --from docs --alpha 2", "alpha"),
        ("ask ' ' --from docs", "question is empty"),
        ("ask Why? --index nowhere", "no index at"),
        ("ask Why? --bogus", "--bogus"),
        ("search", "nothing to search for"),
        ("search pump -k 0", "at least 1"),
        ("remove elsewhere", "not in the index"),
        ("index docs --chunking fancy", "chunking"),
        ("index docs --index photo.png", "is a file"),
        ("eval docs", "questions.jsonl does not exist"),
        ("ask Why? --from docs --method vcd", "needs a picture"),
        ("ask Why? --from docs --method cad:strength=much", "cad takes strength"),
        ("explain Why? --from docs --out photo.png", "ends in .html"),
        ("explain Why? --from docs --out photo.png/a.html", "can't be written"),
        ("ask Why? --threshold 2", "threshold"),
        ("ask Why? --base-url localhost:1", "not like http"),
        ("questions --out docs", "there already"),
        ("explain Why? --methods rag,magic", "Unknown method"),
    ],
)
@pytest.mark.slow
def test_bad_input_is_one_line_and_leaves_the_index_alone(
    cli, configured, folder, arguments, cause
):
    cli("index", folder)
    (folder / "new.txt").write_text("Not indexed yet.")
    before = {path: path.stat().st_size for path in Path().rglob("*")}
    status, out, err = cli(*shlex.split(arguments))
    assert (status, out) == (2, "")
    assert cause in err
    assert err.count("\n") == 1
    assert {path: path.stat().st_size for path in Path().rglob("*")} == before


def test_an_empty_index_says_how_to_fill_it(cli, configured, folder):
    cli("index", folder)
    cli("remove", folder)
    assert cli("ask", "Why?") == (
        2,
        "",
        "Error: The index at .holdgaze is empty. Add files with: holdgaze index PATH\n",
    )


def test_debug_shows_the_traceback(cli):
    with pytest.raises(holdgaze.InputError):
        cli("status", "--debug")


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    Path("holdgaze.toml").write_text("k = 1\nalpha = 0.1\npicture_size = 100", "utf-8-sig")
    monkeypatch.setenv("HOLDGAZE_K", "2")
    monkeypatch.setenv("HOLDGAZE_ALPHA", "0.2")
    settings = holdgaze.Settings(k=3)
    assert (settings.k, settings.alpha, settings.picture_size) == (3, 0.2, 100)


@pytest.mark.parametrize(
    ("content", "cause"), [("modle = 'x'", "modle.*no such setting"), ("k = ", "not valid TOML")]
)
def test_a_faulty_settings_file_is_named(content, cause):
    Path("holdgaze.toml").write_text(content)
    with pytest.raises(holdgaze.InputError, match=cause):
        holdgaze.Settings()


def test_importing_and_help_load_no_torch_and_make_no_folders(tmp_path):
    script = (
        "import sys, holdgaze, holdgaze.cli; holdgaze.Index('kb');"
        "holdgaze.cli.main(['--help']); holdgaze.cli.main(['ask', '--help']);"
        "print({'torch', 'transformers', 'lancedb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
    assert not list(tmp_path.iterdir())


def test_the_reference_is_up_to_date():
    written = "\n".join(runpy.run_path(ROOT / "docs" / "write_reference.py")["lines"]())
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == written


def test_every_public_name_resolves():
    assert [getattr(holdgaze, name).__name__ for name in holdgaze.__all__] == holdgaze.__all__


def test_a_log_gets_progress_and_the_time_left_each_minute(capfd, monkeypatch):
    now = [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("rich.console.monotonic", lambda: now[0])
    with progress_bar() as progress:
        for step in range(5):
            now[0] = 40 * step
            progress("Training", step, 10)
    assert capfd.readouterr().err.splitlines() == [
        "Training: 2 of 10, 5:20 to go",
        "Training: 4 of 10, 4:00 to go",
    ]
