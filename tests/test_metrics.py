import numpy as np
import pytest
from scipy.stats import hmean
from sklearn.metrics import ndcg_score

from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.intervals import estimate, interval, resampled


@pytest.mark.parametrize(
    ("matches", "score"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (9, 1)]
)
def test_vqa_accuracy(matches, score):
    references = ["2 dogs"] * matches + ["cat"] * (10 - matches)
    assert metrics.vqa_accuracy("The two dogs.", references) == pytest.approx(score)
    assert metrics.aokvqa_accuracy("The two dogs.", references) == min(matches / 3, 1)


@pytest.mark.parametrize(
    ("answer", "reference", "is_equal"),
    [("hot-dog", "hot dog", True), ("1/2", "12", False), ("1/2", "1 2", True),
     ("1,000", "1000", True), ("10:30", "1030", False), ("None.", "0", True),
     ("dont walk", "Don't walk!", True), ("man's", "mans", False), ("50%", "50", False),
     ("t-shirt - red", "tshirt red", True), ("U.S.A.", "usa", True), ("A", "the", False),
     ("猫。", "猫", True)],
)  # fmt: skip
def test_vqa_normalises_as_its_own_script_does(answer, reference, is_equal):
    assert metrics.vqa_accuracy(answer, [reference] * 10) == is_equal


def test_f1_exact_match_and_contains():
    assert metrics.f1("the red, red car", ["boat", "a red car"]) == pytest.approx(0.8)
    assert metrics.f1("第二大", ["第二"]) == pytest.approx(0.8)
    assert metrics.hotpotqa_f1("yes it is", ["yes"]) == 0 < metrics.hotpotqa_f1("red car", ["car"])
    assert metrics.exact_match("The U.S.", ["us"]) == 1
    assert metrics.contains("From South-America.", ["south america"]) == 1
    assert metrics.contains("1.5 m", ["5"]) == metrics.vqa_accuracy("15", ["1.5"] * 10) == 0
    assert metrics.contains("1,000 m", ["1000"]) == metrics.contains("A.", ["a"]) == 1
    assert metrics.contains("Eurasia", ["Asia"]) == 0


@pytest.mark.parametrize(
    ("answer", "score"), [(" KITTEN ", 1), ("sitting", 1 - 3 / 7), ("kit", 0), ("", 0)]
)
def test_anls(answer, score):
    assert metrics.anls(answer, ["dog", "kitten"]) == pytest.approx(score)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Oak and the elm.", 1),
        ("oak, pine", 0),
        ("oak, elm, ash, yew", 1),
        ("Trees", 1),
        ("oak", 0),
    ],
)
def test_evqa(answer, score):
    assert metrics.evqa_match(answer, ["trees", "oak&&elm&&ash"]) == score


@pytest.mark.parametrize(
    ("answer", "low", "high", "score"),
    [
        ("About 30 m.", 27, 33, 1),
        ("34", 27, 33, 0),
        ("28-32", 27, 33, 1),
        ("25 - 33 m", 27, 33, 1),  # IoU 0.75
        ("10 to 30", 27, 33, 0),
        ("30 m (in 2 places)", 27, 33, 1),
        ("1,200.5 km", 1200, 1201, 1),
        ("about -5 degrees", -6, -4, 1),
        ("5 degrees", -6, -4, 0),
        ("tall", -1, 1, 0),
    ],
)
def test_infoseeks_numbers(answer, low, high, score):
    assert metrics.within(answer, low, high) == score


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("B", 1),
        ("(b)", 1),
        ("**B** because", 1),
        ("A toad", 0),
        ("B. a frog", 1),
        ("The answer is B.", 1),
        ("A frog.", 1),
        ("A", 0),
        ("", 0),
    ],
)
def test_multiple_choice(answer, score):
    assert metrics.right_choice(answer, ["a toad", "a frog"], "B") == score
    assert metrics.right_choice("A. muscaria", ["E. coli", "A. muscaria"], "B") == 1


@pytest.mark.parametrize("seed", range(5))
def test_ndcg_equals_scikit_learns(seed):
    ranking = np.random.default_rng(seed).permutation(20).tolist()
    grades = {0: 1, 1: 3, 2: 2}
    assert metrics.ndcg(ranking, grades, 10) == pytest.approx(
        ndcg_score([[grades.get(id, 0) for id in ranking]], [range(20, 0, -1)], k=10)
    )


def test_reciprocal_rank():
    assert metrics.reciprocal_rank("abcd", {"d", "c"}, 10) == 1 / 3
    assert metrics.reciprocal_rank("abcd", {"d"}, 3) == 0


def test_the_interval_agrees_with_the_normal_approximation():
    half_width = 196 * (0.3 * 0.7 / 400) ** 0.5
    expected = {"mean": 30, "low": 30 - half_width, "high": 30 + half_width}
    assert estimate([1] * 120 + [0] * 280) == pytest.approx(expected, abs=0.4)


def test_splits_are_joined_by_their_harmonic_mean():
    score = interval(resampled([1, 1, 1, 0, 1, 0], list("aaaabb")))
    assert score["mean"] == pytest.approx(100 * hmean([0.75, 0.5]), abs=0.01)


@pytest.mark.parametrize(
    ("metric", "answer", "references", "expected"),
    [
        ("rouge-l", "the cat sat down", ["a dog", "the black cat sat"], 0.75),
        ("value", "We spent €15,050 in March.", ["15050"], 1),
        ("value", "We spent 15,051.", ["15050"], 0),
        ("value", "About 33.4%.", ["33.33"], 1),
        ("value", "It was the Acme company.", ["ACME"], 1),
        ("value", "\n".join(f"Acme | {n}" for n in range(9)), ["Acme"], 0),
        ("facts", "Six months, or 30 days.", ["6 months|six months", "30 days"], 1),
        ("facts", "Six months.", ["6 months|six months", "30 days"], 0),
    ],
)
def test_metrics_of_prose_count_an_abstention_as_nothing(metric, answer, references, expected):
    question = Question(id="1", question="?", answers=references)
    assert metrics.score(metric, question, answer) == pytest.approx(expected)
    assert metrics.score(metric, question, answer, abstained=True) == 0
