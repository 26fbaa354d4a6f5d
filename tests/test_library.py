"""Questions about the files themselves, and about their dates."""

from pathlib import Path

import pytest
from conftest import text_index
from fake_model import CAPABLE, DEFAULT, FakeModel
from serving import pdf

from holdgaze import Assistant
from holdgaze.answer.claims import without_marks
from holdgaze.core.words import stems
from holdgaze.tools.library.periods import read_period
from holdgaze.tools.library.wording import MAX_LISTED

FILES = {
    "minutes/a.md": "# Board meeting, 9 May 2023\n\nThe budget was set at $4,000.",
    "minutes/b.md": "# Board meeting, 7 November 2023\n\nThe roof repair was put off.",
    "minutes/c.md": "# Board meeting, 5 March 2024\n\nThe budgets were raised to $5,000.",
    "minutes/d.md": "# Board meeting, 2 April 2024\n\nThe roof is red.\n\n"
    "A repair of the van was paid.",
    "contracts/acme.md": "# Acme supply agreement\n\nDate: 1 June 2022\n\n"
    "Disputes go to arbitration.",
    "contracts/birch.md": "# Birch lease\n\nThe tenant may cancel at any time for free.",
    "leave policy.txt": "Staff get 25 days of leave.",
}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library") / "office"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "contracts/cedar.pdf").write_bytes(pdf(["Cedar", "Arbitration is in Leeds."]))
    (folder / "contracts/locked.pdf").write_bytes(b"%PDF-1.4 cut short")
    (index := text_index(folder.parent / "kb")).sync(folder)
    return index


def ask(index, question, /, reply="", under=None, profile=DEFAULT, **fields):
    model = FakeModel(reply, fields={"task": "list"} | fields, profile=profile)
    return Assistant(index, model=model).ask(question, under=under), model.prompts


def cited(answer):
    return [Path(citation.path).name for citation in answer.citations]


@pytest.mark.parametrize(
    ("question", "fields", "headline", "files"),
    [
        (
            "Which of my contracts mention arbitration?",
            {"files": "my contracts", "mention": "arbitration"},
            "You have 2 documents filed as “contracts”, mentioning “arbitration”.",
            ["cedar.pdf", "acme.md"],
        ),
        (
            "How many minutes do I have from 2023?",
            {"files": "minutes from 2023"},
            "You have 2 documents filed as “minutes”, dated 2023.",
            ["a.md", "b.md"],
        ),
        (
            "Which board meetings do I have since March 2024?",
            {"files": "board meetings"},
            "You have 2 documents filed as “board meetings”, dated from March 2024.",
            ["c.md", "d.md"],
        ),
        (
            "What PDFs do I have?",
            {"files": "PDFs"},
            "You have 1 document filed as “PDFs”.",
            ["cedar.pdf"],
        ),
        (
            "Which files mention the roof repair?",
            {"mention": "roof repair"},
            "1 document",
            ["b.md"],
        ),
        (
            "How many Leeds contracts are there?",
            {"files": "Leeds contracts"},
            "mentioning “Leeds”",
            ["cedar.pdf"],
        ),
        (
            "Which contracts don't mention arbitration?",
            {"files": "contracts", "mention": "arbitration"},
            "not mentioning",
            ["birch.md"],
        ),
        (
            "Which files mention Leeds or the van?",
            {"mention": "Leeds or the van"},
            "2 documents",
            ["cedar.pdf", "d.md"],
        ),
        (
            "Which files mention the roof and the van?",
            {"mention": "roof and the van"},
            "1 document",
            ["d.md"],
        ),
        (
            "Which minutes mention the van?",
            {"task": "read", "mention": "van"},
            "“minutes”",
            ["d.md"],
        ),
        (
            "Which meetings are from April 2024?",
            {"files": "meetings", "test": "Was it held in April 2024?"},
            "dated April 2024",
            ["d.md"],
        ),
        (
            "Which minutes from 2024 onwards mention the roof?",
            {"files": "minutes", "mention": "roof", "test": "2024 onwards"},
            "dated from 2024, mentioning “roof”",
            ["d.md"],
        ),
        (
            "When did we last discuss the van?",
            {"files": "discussions", "mention": "van"},
            "of 1",
            ["d.md"],
        ),
        ("Which files mention zinc?", {"mention": "zinc"}, "You have no documents", []),
        ("How many spreadsheets do I have?", {"files": "spreadsheets"}, "no documents", []),
        (
            "When did we last discuss the budget?",
            {"mention": "budget"},
            "The newest of 2",
            ["c.md"],
        ),
        ("When did the roof first come up?", {"mention": "roof"}, "The oldest of 2", ["b.md"]),
    ],
)
def test_documents_are_listed_and_counted_with_no_writer(office, question, fields, headline, files):
    answer, prompts = ask(office, question, **fields)
    assert headline in answer.answer.partition("\n")[0]
    assert (answer.method, answer.basis, answer.abstained) == ("library", "documents", False)
    assert (cited(answer), prompts) == (files, [])
    assert {claim.status for claim in answer.claims} == {"computed"}
    if (words := stems(fields.get("mention", ""))) and "not " not in headline:
        assert all(words & stems(citation.quote) for citation in answer.citations)


def test_an_item_has_its_title_date_and_source_and_what_was_left_out_is_said(office):
    answer, _ = ask(office, "Which contracts are from 2022?", files="contracts")
    assert answer.answer.endswith("\n\n- Acme supply agreement (acme.md), 1 June 2022 [1]")
    assert answer.notes == [
        "Left out, as they have no date that is exact enough: 1 document.",
        "Left out, as they could not be read: 1 document.",
    ]


def test_only_the_scope_is_counted(office):
    under = next(Path(path).parent for path in office._store.files() if "minutes" in path)
    answer, _ = ask(office, "Which files mention arbitration?", under=under, mention="arbitration")
    assert not answer.citations
    assert "All the text of 4 documents" in answer.notes[0]


def test_documents_are_grouped_and_a_folder_gets_an_overview(office):
    answer, _ = ask(office, "How many minutes are there per year?", files="minutes")
    assert answer.answer.endswith("\n\n- 2023: 2\n- 2024: 2")
    lines = ask(office, "What's in this folder?")[0].answer.split("\n")
    assert lines[0] == "You have 8 documents."
    assert [line.partition(":")[0] for line in lines[2:]] == [
        "- office (1 txt)",
        "- office/contracts (2 Markdown, 1 PDF, dated 2000 to 2022)",
        "- office/minutes (4 Markdown, dated 2023 to 2024)",
    ]
    assert ask(office, "What is in the minutes folder?")[0].answer.startswith("You have 4 ")


def test_each_document_is_judged_where_words_will_not_do(office):
    answer, prompts = ask(
        office,
        "Which contracts can I cancel early?",
        lambda prompt: "Yes." if "cancel at any time" in prompt else "No.",
        profile=CAPABLE,
        files="contracts",
        test="Can it be cancelled early?",
    )
    assert "in 1 of 3 documents" in answer.answer
    assert (cited(answer), len(prompts)) == (["birch.md"], 3)
    assert answer.claims[-1].status == "inferred"


@pytest.mark.parametrize(("yes", "listed"), [(0.02, 3), (1e-6, 0)])
def test_a_small_model_passes_a_document_unless_it_is_sure_of_its_no(office, yes, listed):
    model = FakeModel(fields={"files": "contracts", "test": "Is it free?"}, sufficiency=yes)
    assert len(Assistant(office, model=model).ask("Which contracts are free?").citations) == listed


def test_a_models_no_for_every_document_is_a_refusal(office):
    answer, _ = ask(
        office, "Which contracts expire in 2031?", "No.", profile=CAPABLE, files="contracts"
    )
    assert answer.abstained
    assert answer.answer.endswith("in none of 3 documents filed as “contracts”.")


def test_the_most_recent_document_is_read_alone_with_its_date(office):
    reply = "At the meeting of 2 April 2024, a repair of the van was paid."
    question = "What happened at the most recent board meeting?"
    answer, (prompt,) = ask(office, question, reply, task="read", files="board meeting")
    assert prompt.count("<document>") == 1
    assert (without_marks(answer.answer), cited(answer)) == (reply, ["d.md"])


def test_the_documents_of_a_period_come_first(office):
    _, (prompt,) = ask(office, "What was the budget in 2024?", task="read")
    assert prompt.startswith("<document>\nFile: c.md\nDated 5 March 2024.")
    assert "$4,000" in prompt


def test_a_named_month_keeps_out_the_other_meetings_and_nothing_else(office):
    _, (prompt,) = ask(office, "What budget was set at the March 2024 meeting?", task="read")
    assert ("$5,000" in prompt, "$4,000" in prompt) == (True, False)
    assert "Acme supply agreement" in prompt
    _, (prompt,) = ask(office, "Was the budget of May 2023 raised later?", task="read")
    assert "$5,000" in prompt


@pytest.mark.parametrize(
    ("question", "fields"),
    [
        ("How many days of leave do I get?", {}),  # nothing calls files so
        ("How many minutes is a break?", {"task": "read"}),
        ("Which files mention the van?", {"mention": "lorry"}),
        ("How many quarrels did the meetings have?", {"mention": "meetings"}),
        ("Who was the first to raise the budget?", {"task": "read", "mention": "budget"}),
        ("What must I do on my last day?", {}),
    ],
)
def test_any_other_question_is_searched_for(office, question, fields):
    answer, prompts = ask(office, question, **fields)
    assert (answer.method, len(prompts)) == ("auto", 1)
    assert prompts[0].count("<document>") > 2


def test_a_long_list_is_counted_whole_and_a_name_stays_on_its_line(quick, folder):
    for number in range(MAX_LISTED + 5):
        (folder / f"note\n- {number}.txt").write_text(f"Pump {number} hums.")
    quick.sync(folder)
    answer, _ = ask(quick, "Which files mention pumps?", mention="pumps")
    assert answer.answer.startswith(f"You have {MAX_LISTED + 5} documents")
    assert answer.answer.count("\n") == MAX_LISTED + 1
    assert f"The first {MAX_LISTED} of {MAX_LISTED + 5} are shown." in answer.notes


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What was agreed in mid-October 2023?", ["=2023-10"]),
        ("Which reports are from before 2020?", ["<2020"]),
        ("Minutes between May 2023 and 2 June 2024", [">=2023-05", "<=2024-06-02"]),
        ("Does it cost $2000, or 2,024.50, or over 2000 euros under ISO 27001:2013?", []),
        ("Those from 2023 onwards", [">=2023"]),
        ("Those prior to 2024", ["<2024"]),
        ("After 2021 and before March 2024", [">2021", "<2024-03"]),
        ("Those between January and March 2024", [">=2024-01", "<=2024-03"]),
        ("Those of March and May 2024", ["=2024-03 2024-05"]),
        ("Those of Q2 2024", [">=2024-04", "<=2024-06"]),
        ("Those of 2022-2024", [">=2022", "<=2024"]),
    ],
)
def test_a_period_is_read_from_the_question(question, expected):
    assert [each.operator + " ".join(each.values) for each in read_period(question)[0]] == expected


def test_a_list_is_not_reworked_from_a_search_which_would_lose_files(office):
    model = FakeModel("| a.md |", {"intent": "rework"}, {"task": "list", "files": "minutes"})
    assistant = Assistant(office, model=model)
    listed = assistant.ask("Which minutes do I have?")
    again = assistant.ask("As a table.", history=[listed])
    assert (again.answer, model.prompts) == (listed.answer, [])
    assert "only this form" in again.notes[0]


def test_an_answer_from_the_latest_document_is_reworked_from_that_one(office):
    reply = "The roof is red."
    model = FakeModel(reply, {"intent": "rework"}, {"task": "read", "files": "board meeting"})
    assistant = Assistant(office, model=model)
    first = assistant.ask("What was said at the latest board meeting?")
    again = assistant.ask("Shorter.", history=[first])
    assert (without_marks(again.answer), again.notes) == (reply, [])
    assert {Path(hit.path).name for hit in again.passages} == {"d.md"}


@pytest.mark.parametrize(
    ("translation", "is_used"),
    [
        ("Sie haben 2 Dokumente unter “contracts”, die “arbitration” erwähnen.", True),
        ("Sie haben 3 Dokumente unter “contracts”, die “arbitration” erwähnen.", False),
        ("Sie haben 2 Dokumente unter “contracts”, die “Schlichtung” erwähnen.", False),
    ],
)
def test_a_list_opens_in_the_users_language_if_its_count_and_criteria_are_kept(
    office, translation, is_used
):
    answer, _ = ask(
        office,
        "Welche meiner Dateien erwähnen das Wort arbitration?",
        question="Which of my contracts mention arbitration?",
        files="contracts",
        mention="arbitration",
        translation=translation,
    )
    assert answer.answer.startswith(translation if is_used else "You have 2 documents")
    assert sorted(cited(answer)) == ["acme.md", "cedar.pdf"]


def test_another_languages_word_for_the_files_is_none_that_they_must_mention(office):
    def fields(prompt):
        return {
            "question": "Which files mention arbitration?",
            "task": "list",
            "files": "Dateien" if "Dateien" in prompt else "files",
            "mention": "arbitration",
        }

    asked = "Welche meiner Dateien erwähnen das Wort arbitration?"
    answer = Assistant(office, model=FakeModel(fields=fields)).ask(asked)
    assert sorted(cited(answer)) == ["acme.md", "cedar.pdf"]


def test_a_title_is_listed_without_its_character_references(folder):
    (folder / "a.md").write_text("---\ntitle: C&oacute;digo abierto at AT&T\n---\nWe use Homebrew.")
    (index := text_index("kb")).sync(folder)
    answer, _ = ask(index, "Which files mention Homebrew?", files="files", mention="Homebrew")
    assert "- Código abierto at AT&T (a.md)" in answer.answer
