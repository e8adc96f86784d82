"""The table of the kinds of fit that a model file can hold. A new kind of model adds one entry."""

from __future__ import annotations

from functools import partial

import numpy as np

from statcv.base.arrays import Positions
from statcv.engine.fit import OneClass
from statcv.engine.fitted_model import FittedModel
from statcv.models.external.custom import CustomFit
from statcv.models.external.ensemble_fit import Branches, EnsembleFit
from statcv.models.external.estimator import EstimatorFit
from statcv.models.external.tree_fit import TreeFit
from statcv.models.glm.penalised import ElasticNetFit
from statcv.models.glm.penalised_classes import ClassesFit
from statcv.models.naive import NaiveFit
from statcv.numerics.solvers.pruning import Nodes
from statcv.partitioned.fitting import LinearFit
from statcv.saved.codec import (
    ARRAY,
    FLAG,
    NUMBER,
    POSITIONS,
    TEXT,
    WHOLE,
    Codec,
    Entry,
    attributes,
    one_of,
    record,
)
from statcv.saved.model import linear, structured
from statcv.saved.model.adjustments import ADJUSTMENT
from statcv.saved.model.constants import CONSTANT, LABELS
from statcv.saved.model.encoder import ENCODER
from statcv.saved.model.families import FAMILY
from statcv.saved.model.trust import EMBEDDED
from statcv.saved.values import Json

_PENALISED = record(
    ElasticNetFit,
    {
        "family": FAMILY,
        "names": TEXT.each(),
        "has_intercept": FLAG,
        "centre": ARRAY,
        "intercepts": ARRAY,
        "slopes": ARRAY,
        "dispersions": ARRAY,
    },
)
_PENALISED_CLASSES = record(
    ClassesFit,
    {
        "classes": LABELS,
        "present": POSITIONS,
        "names": TEXT.each(),
        "has_intercept": FLAG,
        "centre": ARRAY,
        "intercepts": ARRAY,
        "slopes": ARRAY,
        "alphas": ARRAY,
        "l1_ratio": NUMBER,
        "sizes": ARRAY,
    },
)
_FROM_SUMS = record(
    partial(LinearFit, diagnostics=()),
    {
        "family": FAMILY,
        "names": TEXT.each(),
        "basis": linear.BASIS,
        "coefficients": ARRAY.at("rotated_coef"),
        "dispersions": ARRAY,
        "alphas": ARRAY.or_none(),
    },
)
_TREE = record(
    TreeFit,
    {
        "classes": LABELS,
        "alphas": ARRAY,
        "shift": ARRAY,
        "stretch": ARRAY,
        "nodes": record(Nodes, {"left": POSITIONS, "right": POSITIONS, "risk": ARRAY}),
        "columns": POSITIONS.at("features"),
        "thresholds": ARRAY,
        "rows": POSITIONS.at("row_counts"),
        "values": ARRAY,
    },
)


def _check_descent(left: Positions, *others: Positions) -> None:
    """Check that every node of a tree comes after its parent, or a row could go round for ever."""
    inner = np.flatnonzero(left >= 0)
    if any((children[inner] <= inner).any() for children in (left, *others)):
        raise ValueError("a node of the tree comes before its parent")


def _read_tree(written: Json) -> TreeFit:
    tree = _TREE.read(written)
    _check_descent(tree.nodes.left, tree.nodes.right)
    return tree


_BRANCHES = record(
    Branches,
    {
        "left": POSITIONS,
        "right": POSITIONS,
        "if_missing": POSITIONS,
        "columns": POSITIONS,
        "thresholds": ARRAY,
        "leaf_values": ARRAY.at("values"),
    },
)
_ENSEMBLE = record(
    EnsembleFit,
    {
        "nodes": _BRANCHES.at("branches"),
        "roots": POSITIONS,
        "start": ARRAY,
        "centre": ARRAY,
        "classes": WHOLE.at("class_count"),
        "present": POSITIONS,
        "gives_log_odds": FLAG,
    },
)


def _read_ensemble(written: Json) -> EnsembleFit:
    fit = _ENSEMBLE.read(written)
    _check_descent(fit.branches.left, fit.branches.right, fit.branches.if_missing)
    return fit


_ONE_CLASS = record(
    OneClass, {"class": WHOLE.at("code"), "classes": WHOLE, "predicts": TEXT.as_set(), "candidates": WHOLE}
)
_ESTIMATOR = attributes(
    EstimatorFit,
    {
        "estimator": EMBEDDED,
        "labels": CONSTANT,
        "predicts": TEXT.as_set(),
        "takes_names": FLAG.at("named"),
        "seed": WHOLE,
    },
)
_CUSTOM = attributes(
    CustomFit,
    {
        "fitted": EMBEDDED.at("own"),
        "predict": EMBEDDED.at("predictor"),
        "classes": LABELS,
        "places": WHOLE.each(list),
        "gives_risk": FLAG,
        "seed": WHOLE,
    },
)

FITS: dict[str, Entry] = {
    **linear.FITS,
    **structured.FITS,
    "glm_from_sums": (LinearFit, _FROM_SUMS),
    "penalised": (ElasticNetFit, _PENALISED),
    "penalised_classes": (ClassesFit, _PENALISED_CLASSES),
    "tree": (TreeFit, Codec(lambda tree: _TREE.write(tree.pruned()), _read_tree)),
    "trees": (EnsembleFit, Codec(_ENSEMBLE.write, _read_ensemble)),
    "naive": (NaiveFit, record(NaiveFit, {})),
    "one_class": (OneClass, _ONE_CLASS),
    "estimator": (EstimatorFit, _ESTIMATOR),
    "custom": (CustomFit, _CUSTOM),
}
FITTED_MODEL = record(
    FittedModel,
    {"encoder": ENCODER, "fit": one_of("kind of fit", FITS).at("fitted"), "adjustments": ADJUSTMENT.each()},
)
