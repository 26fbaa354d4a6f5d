import numpy as np
import pytest

from holdgaze import HoldgazeError, Settings
from holdgaze.evaluate.calibration import DOUBT, fewest_answers, fit_threshold
from holdgaze.evaluate.trust import error_by_coverage
from holdgaze.models.bundle import Models
from holdgaze.store.calibration import store_threshold, threshold


def test_the_promised_error_rate_holds_as_often_as_is_promised():
    """With honest confidences, even from 0 to 1, the error rate above t is (1 − t) / 2."""
    random = np.random.default_rng(0)
    rates = []
    for _ in range(100):
        confidence = random.random(600)
        outcomes = list(zip(confidence, (random.random(600) < confidence).tolist(), strict=True))
        rates.append((1 - fit_threshold(outcomes, 0.24)["threshold"]) / 2)
    assert np.mean(np.array(rates) > 0.24) <= DOUBT
    assert np.median(rates) == pytest.approx(0.15)  # the lowest threshold that is good enough


def test_too_few_questions_are_told_from_too_many_errors():
    enough = fewest_answers(0.1)
    assert fit_threshold([(0.9, True)] * enough, 0.1)["answered"] == enough
    with pytest.raises(HoldgazeError, match="too few questions"):
        fit_threshold([(0.9, True)] * (enough - 1), 0.1)
    with pytest.raises(HoldgazeError, match="better model"):
        fit_threshold([(0.9, True), (0.9, False)] * 100, 0.1)


def test_a_calibration_holds_for_its_own_models_unless_a_setting_overrides_it(tmp_path):
    store_threshold(Settings(index=tmp_path), {"threshold": 0.85}, [])
    assert threshold(Models(Settings(index=tmp_path))) == (0.85, [])
    assert threshold(Models(Settings(index=tmp_path, threshold=0))) == (0, [])
    default, [note] = threshold(Models(Settings(index=tmp_path, model="another")))
    assert default == 0.5
    assert "`model`" in note


def test_error_against_coverage():
    curve = error_by_coverage([0.9, 0.6, 0.6, 0.1], np.array([True, True, False, False]))
    assert [(point["coverage"], round(point["error"])) for point in curve] == [
        (25, 0),
        (75, 33),
        (100, 50),
    ]
