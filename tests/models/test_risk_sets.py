"""Risk sets, the held-out partial likelihood and the chance of a cause, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statcv.numerics.inference.concordance import PairsAtRisk
from statcv.numerics.inference.incidence import cumulative_incidence
from statcv.numerics.likelihoods.partial_likelihood import PartialLikelihood, added_likelihood
from statcv.numerics.likelihoods.risk_sets import RiskSets

every_seed = pytest.mark.parametrize("seed", range(25))


def drawn(seed):
    """Short intervals with ties, so that some meet no event and a stratum falls into several blocks."""
    rng = np.random.default_rng(seed)
    n = rng.integers(15, 60)
    start = rng.integers(0, rng.integers(1, 25), n) * 1.0
    stop = start + rng.integers(1, 6, n)
    event = np.append(True, rng.random(n - 1) < 0.5)
    return start, stop, event, rng.integers(0, 2, n), rng.normal(size=(n, 2))


def efron(start, stop, event, strata, eta):
    total = eta[event].sum()
    for stratum, time in set(zip(strata[event], stop[event], strict=True)):
        is_at_risk = (strata == stratum) & (start < time) & (time <= stop)
        is_tied = is_at_risk & event & (stop == time)
        fractions = np.arange(is_tied.sum()) / is_tied.sum()
        total -= np.log(np.exp(eta[is_at_risk]).sum() - fractions * np.exp(eta[is_tied]).sum()).sum()
    return total


@every_seed
def test_the_likelihood_of_start_and_stop_times_and_its_derivatives(seed):
    start, stop, event, strata, x = drawn(seed)
    sets = RiskSets(stop, event, strata, start)
    objective = PartialLikelihood(sets, x[sets.rows], np.ones(len(sets.rows)), 0.0)
    beta, steps = np.array([0.7, -0.3]), 1e-5 * np.eye(2)

    def literal(beta):
        return -efron(start, stop, event, strata, x @ beta) / event.sum()

    assert objective.value(beta) - objective.value(0 * beta) == pytest.approx(
        literal(beta) - literal(0 * beta)
    )
    gradient, hessian = objective.derivatives(beta)
    assert_allclose(gradient, [(literal(beta + h) - literal(beta - h)) / 2e-5 for h in steps], atol=1e-8)
    changes = [objective.derivatives(beta + h)[0] - objective.derivatives(beta - h)[0] for h in steps]
    assert_allclose(hessian, np.array(changes) / 2e-5, atol=1e-8)


@every_seed
@pytest.mark.parametrize("has_start", [True, False])
def test_the_new_rows_parts_add_up_to_what_they_add_to_the_likelihood(seed, has_start):
    start, stop, event, strata, x = drawn(seed)
    start = start if has_start else np.full(len(stop), -1.0)
    old = slice(2 * len(stop) // 3)
    sets, old_sets = (
        RiskSets(stop[r], event[r], strata[r], start[r] if has_start else None) for r in (slice(None), old)
    )
    parts = added_likelihood(sets, old_sets, np.arange(len(stop)) >= old.stop, x.T)
    for eta, own in zip(x.T, parts, strict=True):
        whole, before = (efron(start[r], stop[r], event[r], strata[r], eta[r]) for r in (slice(None), old))
        assert own.sum() == pytest.approx(whole - before)


@every_seed
def test_an_event_is_paired_with_the_rows_at_risk_at_its_time(seed):
    start, stop, event, fold, x = drawn(seed)
    risk, weights = x[:, 0].round(), np.abs(x[:, 1])
    outlasts = (stop[:, None] < stop) | ((stop[:, None] == stop) & ~event)
    comparable = event[:, None] & outlasts & (start < stop[:, None]) & (fold[:, None] == fold)
    concordant = comparable * (1 + np.sign(risk[:, None] - risk)) / 2
    pairs = PairsAtRisk(start, stop, event, risk, weights, fold)
    assert_allclose(pairs.as_earlier(), [concordant @ weights, comparable @ weights], atol=1e-12)
    assert_allclose(pairs.as_later(), [weights @ concordant, weights @ comparable], atol=1e-12)


@pytest.mark.parametrize("spread", [0.3, 4])
def test_the_chances_of_the_causes_rise_and_never_add_up_to_more_than_one(spread):
    rng = np.random.default_rng(0)
    relative, jumps = np.exp(spread * rng.normal(size=(2, 2500))), rng.random((80, 2)) / 50
    reached = np.array([80, 0, 7, 40])
    first = cumulative_incidence(relative, jumps, reached)
    second = cumulative_incidence(relative[::-1], jumps[:, ::-1], reached)
    free = np.cumprod(np.maximum(1 - jumps @ relative, 0), axis=0)
    assert_allclose((first + second)[:, [2, 3, 0]], 1 - free[[6, 39, 79]].T, atol=1e-12)
    assert (np.diff(first[:, [1, 2, 3, 0]]) >= 0).all()
    assert not first[:, 1].any()


@pytest.mark.parametrize("causes", [1, 2, 3, 9])
@pytest.mark.parametrize("spread", [0.5, 3, 40])
def test_many_times_in_blocks_give_what_stepping_through_them_does(causes, spread):
    rng = np.random.default_rng(causes)
    relative = np.exp(spread * rng.normal(size=(causes, 40)))
    jumps = np.eye(causes)[rng.integers(causes, size=5000)] / np.arange(5000, 0, -1)[:, None]
    hazards = jumps @ relative
    excess = np.maximum(hazards, 1)
    free = np.vstack([np.ones(40), np.cumprod(1 - hazards / excess, axis=0)])
    stepped = np.cumsum(free[:-1] * np.outer(jumps[:, 0], relative[0]) / excess, axis=0)
    found = cumulative_incidence(relative, jumps, np.array([300, 5000]))
    assert_allclose(found, stepped[[299, 4999]].T, 1e-9, 1e-10)
