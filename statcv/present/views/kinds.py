"""The choice of a view for each kind of response."""

from __future__ import annotations

from statcv.metrics.scoring import Scorer
from statcv.present.views.classes import OrderedClassesView, SeveralClassesView, TwoClassesView
from statcv.present.views.numbers import NumbersView
from statcv.present.views.survival import CompetingRisksView, SurvivalView
from statcv.present.views.trials import TrialsView
from statcv.present.views.view import View
from statcv.responses.classes import Classes, Ordered
from statcv.responses.competing import CompetingRisks
from statcv.responses.survival import Survival
from statcv.responses.trials import Trials


def view_of(scorer: Scorer) -> View:
    """Return the view of the run that a scorer belongs to."""
    match scorer.observed.response:
        case CompetingRisks():
            return CompetingRisksView(scorer)
        case Survival():
            return SurvivalView(scorer)
        case Trials():
            return TrialsView(scorer)
        case Classes(has_positive_class=True):
            return TwoClassesView(scorer)
        case Ordered():
            return OrderedClassesView(scorer)
        case Classes():
            return SeveralClassesView(scorer)
    return NumbersView(scorer)
