"""Each published format, with made-up records in its shape, and users' own spreadsheets."""

import json
from pathlib import Path

import pytest
from conftest import noise

from holdgaze import InputError
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.metrics import score


def write(name, content, indent=None):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=indent))
    return path


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def photo(name, seed=0):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    noise(seed).save(name, "JPEG")
    return name


def squad(question="Who made it?"):
    qas = [
        {"id": "a", "question": question, "answers": [{"text": "Ada", "answer_start": 0}]},
        {"id": "b", "question": "When?", "answers": [], "is_impossible": True},
    ]
    return {"data": [{"title": "The_pump", "paragraphs": [{"context": "Ada did.", "qas": qas}]}]}


def test_squad():
    loaded = load_dataset(write("dev.json", squad()))
    known, impossible = loaded.questions
    assert (known.answers, impossible.answers, impossible.gold) == (["Ada"], [], [])
    assert known.gold == impossible.distractors
    assert loaded.corpus[known.gold[0]].title == "The pump"


def test_hotpotqa():
    row = {
        "_id": "h",
        "question": "Same town?",
        "answer": "yes",
        "supporting_facts": [["Ada", 0], ["Ada", 1], ["Bo", 0]],
        "context": [
            ["Cy", ["No."]],
            ["Ada", ["Of Leeds.", " An engineer."]],
            ["Bo", ["Of Leeds."]],
        ],
    }
    loaded = load_dataset(write("set/hotpot.json", [row]).parent)
    assert (loaded.questions[0].gold, loaded.questions[0].distractors) == (["Ada", "Bo"], ["Cy"])
    assert loaded.corpus["Ada"].text == "Of Leeds. An engineer."


@pytest.mark.parametrize(
    "qrels", ["query-id\tcorpus-id\tscore\n1\td1\t2\n1\td2\t0\n", "1 0 d1 2\n\n1 0 d2 0"]
)
def test_beir(qrels):
    write("b/queries.jsonl", lines({"_id": "1", "text": "pumps"}, {"_id": "2", "text": "unjudged"}))
    write("b/qrels/test.tsv", qrels)
    with pytest.raises(InputError, match=r"corpus\.jsonl does not exist"):
        load_dataset(Path("b"))
    write("b/corpus.jsonl", lines({"_id": "d1", "title": "", "text": "A pump.", "metadata": {}}))
    [question] = load_dataset(Path("b")).questions
    assert (question.gold, question.grades, question.answers) == (["d1"], {"d1": 2}, None)
    write("b/qrels/test.tsv", "1\td1\t1\n1\td2\n")
    with pytest.raises(InputError, match=r"test\.tsv, line 2"):
        load_dataset(Path("b"))


def test_okvqa_with_its_annotations_and_a_corpus():
    rows = [{"image_id": id, "question": "What?", "question_id": id * 10} for id in (42, 43)]
    file = write("OpenEnded_questions.json", {"data_subtype": "val2014", "questions": rows})
    picture = photo("coco/val2014/COCO_val2014_000000000042.jpg")
    with pytest.raises(InputError, match=r"question 430.*--images"):
        load_dataset(file, images=Path("coco"))
    assert load_dataset(file, limit=1).questions[0].answers is None

    answers = [{"answer": "pump", "raw_answer": "Pump"}] * 10
    annotations = [{"question_id": id, "answers": answers} for id in (420, 430)]
    write("mscoco_val2014_annotations.json", {"annotations": annotations})
    corpus = write("kb.jsonl", lines({"id": "k", "text": "A pump.", "gold_for": [420]}))
    [question] = load_dataset(file, limit=1, images=Path("coco"), corpus=corpus).questions
    assert (question.image, question.answers, question.gold) == (picture, ["pump"] * 10, ["k"])
    write("kb.jsonl", lines({"id": "k", "text": "A pump.", "gold_for": [42]}))
    with pytest.raises(InputError, match="'42', which is no question"):
        load_dataset(file, limit=1, corpus=corpus)


def test_aokvqa():
    row = {
        "image_id": 7,
        "question_id": "q",
        "question": "Why?",
        "choices": ["rain", "sun"],
        "direct_answers": ["rain"] * 10,
        "rationales": ["It is wet.", "Umbrellas."],
    }
    photo("elsewhere/coco/000000000007.jpg")
    Path("set").mkdir()
    Path("set/val2017").symlink_to("../elsewhere/coco")
    Path("set/loop").symlink_to(".")
    picture = "set/val2017/000000000007.jpg"
    loaded = load_dataset(write("set/aokvqa_v1p0_val.json", [row]))
    assert (loaded.metric, loaded.questions[0].image) == ("aokvqa", picture)
    assert loaded.corpus[loaded.questions[0].gold[0]].text == "It is wet. Umbrellas."


def test_evqa_with_inaturalists_file_names():
    header = '"wikipedia_title","question","answer","evidence","dataset_image_ids"\n'
    file = write("val.csv", header + '"Oak","Eats?","moths&&mice| deer |deer","So.|So.","17|18"\n')
    picture = photo("inat/val/0001_Quercus/9f8e.jpg")
    write("inat/val.json", {"images": [{"id": 17, "file_name": "val/0001_Quercus/9f8e.jpg"}]})
    loaded = load_dataset(file, images=Path("inat"))
    [question] = loaded.questions
    assert (question.answers, question.image) == (["moths&&mice", "deer"], picture)
    assert loaded.corpus[question.gold[0]].text == "So."
    write("val.csv", header + '"Oak","Eats?","","So.","17"\n')
    with pytest.raises(InputError, match=r"val\.csv, line 2: `answer`: It is empty"):
        load_dataset(file)


def test_infoseek():
    number = {"range": [27.0, 33.0], "wikidata": 30}
    rows = (
        {"data_id": str(n), "image_id": "oven_1", "question": "?", "answer_eval": each}
        | {"data_split": "val_unseen_entity"}
        for n, each in enumerate([number, [number], ["30", "thirty"]])
    )
    photo("images/01/oven_1.JPEG")
    loaded = load_dataset(write("infoseek_val.jsonl", lines(*rows)))
    assert [score(loaded.metric, each, "31") for each in loaded.questions] == [1, 1, 0]
    assert {each.split for each in loaded.questions} == {"val_unseen_entity"}


def test_scienceqa():
    problem = {"question": "Which?", "choices": ["toad", "frog"], "answer": 1, "image": "image.png"}
    problems = {
        "1": problem | {"split": "train", "lecture": "Toads."},
        "2": problem | {"split": "test", "hint": "It is smooth.", "lecture": "Frogs."},
        "3": problem | {"split": "test", "image": None, "lecture": ""},
    }
    photo("images/train/1/image.png")
    with pytest.raises(InputError, match="problem 2: there is no picture"):
        load_dataset(write("problems.json", problems))
    picture = photo("images/test/2/image.png", 1)
    loaded = load_dataset(Path("problems.json"))
    pictured, plain = loaded.questions
    assert (pictured.question, pictured.answers) == (
        "It is smooth.\nWhich?\nA. toad\nB. frog",
        ["B"],
    )
    assert (pictured.image, plain.image, plain.gold) == (picture, "", [])
    assert loaded.corpus[pictured.gold[0]].text == "Frogs."
    with pytest.raises(InputError, match="counted from 0"):
        load_dataset(write("problems.json", {"1": problem | {"answer": 2}}))


def test_docvqa():
    row = {"questionId": 5, "question": "Total?", "image": "documents/ab_1.png", "answers": ["12"]}
    picture = photo("pages/ab_1.png")
    loaded = load_dataset(write("val_v1.0.json", {"dataset_name": "docvqa", "data": [row]}))
    assert (loaded.metric, loaded.questions[0].image) == ("anls", picture)


def test_a_fault_in_a_json_file_is_named_by_line_and_field():
    text = json.dumps(squad(question=None), indent=1)
    line = text[: text.index('"id": "a"')].count("\n")
    with pytest.raises(
        InputError, match=rf"line {line}: `data\[0\].paragraphs\[0\].qas\[0\].question`"
    ):
        load_dataset(write("dev.json", text))
    with pytest.raises(InputError, match="line 5: Invalid JSON"):
        load_dataset(write("dev.json", text.replace('"paragraphs":', '"paragraphs":,')))


@pytest.mark.parametrize("name", ["mine.json", "mine.jsonl"])
def test_own_questions_as_one_json_list(name):
    rows = [{"Question": "Who?", "Answer": "Ada"}, {"question": "When?", "answers": [1843]}]
    questions = load_dataset(write(name, rows, indent=1)).questions
    assert [(each.id, each.question, each.answers) for each in questions] == [
        ("1", "Who?", ["Ada"]),
        ("2", "When?", ["1843"]),
    ]
    with pytest.raises(InputError, match="item 3: `answers` is missing"):
        load_dataset(write(name, [*rows, {"question": "Why?"}]))


CLEAN = 'question,answer,gold\n"Größe, in cm?","1,5|anderthalb",a.pdf\nWho?,,\n'


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-16"),
        ("Question;Answers;File\nGröße, in cm?;1,5 | anderthalb;a.pdf\nWho?;;\n;;\n", "utf-8"),
        (
            "sep=;\nMy questions;;\n;;\nQUESTION ;Answer(s);Source\n\n"
            "Größe, in cm?;1,5|anderthalb;a.pdf\nWho?\n",
            "utf-8",
        ),
        (
            "\tgold\tExpected answer\tNotes\tquery\n"
            '\ta.pdf\t"1,5\nanderthalb"\tx\tGröße, in cm?\n\t\t\t\tWho?',
            "utf-8",
        ),
        (
            "No.;Question;Answer 1;Answer 2;File name\n"
            "1;Größe, in cm?;1,5;anderthalb;a.pdf\n2;Who?;;;\n3;;;;",
            "utf-8",
        ),
    ],
)
def test_a_spreadsheet_as_people_save_it(text, encoding):
    Path("saved.CSV").write_bytes(text.encode(encoding))
    questions = load_dataset(Path("saved.CSV")).questions
    assert [(each.id, each.question, each.answers, each.gold) for each in questions] == [
        ("1", "Größe, in cm?", ["1,5", "anderthalb"], ["a.pdf"]),
        ("2", "Who?", [], []),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('question,answer\n"Two\nlines?",a\nWho?,Ada, Bo\nWhy?,b\n', "line 4: it has more cells"),
        ("question,answer\nWho?,a\n\n,b\n", "line 4: the question is empty"),
        ("id,question,answer\n1,Who?,a\n1,Why?,b\n", "line 3: the id '1' is used twice"),
        ("question,answer,image\nWho?,a,no.png\n", "line 2: there is no picture"),
        ('question,answer\nWho?,a\n"Why?,b\nHow?,c\n', "line 3: a cell's quotes"),
        ("question,answer,Bild\nWho?,a,x.JPG\n", "Name its column `image`"),
        ("question,answer,Photo file name\nWho?,a,mine.csv\n", "line 2: .* not a readable picture"),
        ("Frage,Antwort\nWer?,a\n", "no header row"),
        ("question,answer\n", "holds no questions"),
    ],
)
def test_a_fault_in_a_spreadsheet_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(write("mine.csv", text))
