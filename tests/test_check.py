"""Checking a draft: which sentences are claims, and the status that each gets."""

import io
import json
import shutil
from pathlib import Path

import docx
import pytest
from conftest import text_index
from fake_model import FakeModel
from serving import serving

from holdgaze import Assistant, InputError
from holdgaze.core.settings import DEFAULT_VERIFIER
from holdgaze.review.drafts import MAX_DRAFT_CHARACTERS, claims_in

pytestmark = pytest.mark.slow

FILES = {
    "lease.md": "# Lease\n\nThe rent is $900 a month. The landlord is Maria Okafor. "
    "Pets are allowed in the flat. The deposit is $1,800.",
    "acme.md": "Acme gives a warranty of 18 months on its pumps.",
    "birch.md": "Birch gives a warranty of 12 months on its pumps.",
}
LETTER = """Subject: Our flat

Dear Sam,

I hope you are doing well. The rent is $900 a month. Shall we meet?

Money matters

- The deposit is $2,500.

Best regards,
Anna Smith"""


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    (index := text_index(folder / ".index", verifier=DEFAULT_VERIFIER)).sync(folder)
    return index


def check(index, draft, resolved="", **options):
    model = FakeModel(fields={"sentence": resolved})
    return Assistant(index, model=model).check(draft, **options)


def statuses(checked):
    return " ".join(claim.status for claim in checked.claims)


@pytest.mark.parametrize(
    ("draft", "expected", "quoted"),
    [
        ("The rent is $900 a month.", "stated", "$900"),
        ("the rent is 900 a month", "stated", "$900"),
        ("The rent is $950 a month.", "contradicted", "$900"),
        ("The landlord is Peter Lund.", "contradicted", "Okafor"),
        ("Pets are not allowed in the flat.", "contradicted", "Pets are allowed"),
        ("The flat has a garage.", "unsupported", None),
        ("The rent and the deposit come to $900 + $1,800 = $2,700.", "computed", "$"),
        ("The rent and the deposit come to $900 + $1,800 = $2,900.", "contradicted", "$"),
    ],
)
def test_a_sentence_gets_its_status_and_its_quote_and_is_not_changed(
    office, draft, expected, quoted
):
    (claim,) = check(office, draft).claims
    assert (claim.text, claim.status) == (draft, expected)
    assert quoted in claim.citations[0].quote if quoted else not claim.citations


def test_a_conclusion_is_inferred_only_if_the_figures_bear_it_out(office):
    facts = f"{FILES['acme.md']} {FILES['birch.md']}"
    right, wrong = (
        f"{facts} So {name} gives a longer warranty than the other." for name in ("Acme", "Birch")
    )
    assert statuses(check(office, right)) == "stated stated inferred"
    assert statuses(check(office, wrong)) == "stated stated contradicted"


def test_headings_greetings_and_questions_are_no_claims(office):
    checked = check(office, LETTER.replace("\n", "\r\n"))
    assert [(claim.text, claim.status) for claim in checked.claims] == [
        ("The rent is $900 a month.", "stated"),
        ("The deposit is $2,500.", "contradicted"),
    ]
    assert [
        each.text
        for each in claims_in(
            "Rent: $900\nPets are allowed\n1. Scope\nAcme raised prices\nNext steps"
        )
    ] == [
        "Rent: $900",
        "Pets are allowed",
        "Acme raised prices",
    ]


def test_a_pronoun_is_resolved_but_the_llm_cannot_change_what_is_claimed(office):
    draft = "Birch makes pumps. It gives a warranty of 18 months."
    claim = check(office, draft, "Birch gives a warranty of 18 months.").claims[-1]
    assert (claim.text, claim.status) == ("It gives a warranty of 18 months.", "contradicted")
    assert "12 months" in claim.citations[0].quote
    draft = "Birch makes pumps. It gives a warranty of 30 months."
    assert check(office, draft, FILES["birch.md"]).claims[-1].status != "stated"


def test_a_figure_that_a_later_document_replaced_is_contradicted(folder):
    for day, budget in (("2024-01-09", "4,000"), ("2024-06-11", "5,000")):
        (folder / f"minutes {day}.txt").write_text(f"The marketing budget is £{budget}.")
    (index := text_index("kb", verifier=DEFAULT_VERIFIER)).sync(folder)
    old, new = check(
        index, "The marketing budget is £4,000. The marketing budget is £5,000."
    ).claims
    assert (old.status, new.status) == ("contradicted", "stated")
    assert [each.date for each in old.citations] == ["2024-06-11", "2024-01-09"]


def test_only_the_scope_is_evidence(office):
    acme = next(path for path in office._store.files() if "acme" in path)
    assert statuses(check(office, "The rent is $900 a month.", under=acme)) == "unsupported"


def test_a_draft_is_no_evidence_for_itself(folder):
    (draft := folder / "draft.txt").write_text("The flat has a garage.")
    shutil.copy(draft, folder / "copy.txt")
    (index := text_index("kb")).sync(folder)
    assert statuses(check(index, draft)) == "unsupported"


@pytest.mark.parametrize(
    "draft", [" \n", "x " * MAX_DRAFT_CHARACTERS, Path("gone.md"), 3], ids=type
)
def test_a_bad_draft_is_refused(office, draft):
    with pytest.raises(InputError):
        check(office, draft)


def test_the_command_reads_a_word_file_and_standard_input(office, cli, monkeypatch):
    monkeypatch.setenv("HOLDGAZE_PICTURE_EMBEDDER", "none")
    monkeypatch.setenv("HOLDGAZE_RERANKER", "none")
    (word := docx.Document()).add_heading("What is in the lease")
    word.add_paragraph("The rent is $950 a month.")
    word.save("draft.docx")
    status, out, _ = cli("check", "draft.docx", "--index", office.settings.index)
    assert status == 0
    assert out.startswith("[contradicted] The rent is $950 a month.")
    assert out.endswith("1 claim: 1 contradicted.\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("The rent is $900 a month."))
    result = json.loads(cli("check", "-", "--json", "--index", office.settings.index)[1])
    assert result["claims"][0]["citations"] == [result["citations"][0]["n"]]


def test_rest_gives_the_librarys_result_and_never_reads_a_path(office):
    draft = "The rent is $900 a month. The deposit is $2,500."
    with serving(office.settings) as client:
        result = client.post("/api/check", json={"text": draft}).json()
        path = client.post("/api/check", json={"text": next(iter(office._store.files()))}).json()
        assert client.post("/api/check", json={"text": "", "stream": True}).status_code == 400
    assert result == json.loads(json.dumps(check(office, draft).to_dict()))
    assert not any("warranty" in claim["text"] for claim in path["claims"])


def test_no_break_spaces_as_a_word_processor_leaves_them_change_nothing(office):
    pasted = check(office, LETTER.replace(" ", "\xa0"))
    assert pasted.claims == check(office, LETTER).claims
    assert statuses(pasted) == "stated contradicted"
