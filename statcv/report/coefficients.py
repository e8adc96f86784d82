"""The final model's coefficients as a report lists them: in words, with ratios, and naming no cluster."""

from __future__ import annotations

import numpy as np
import pandas as pd

from statcv.present.terms import in_words, whole_effects
from statcv.report.answer import AnyResult


def declared_clusters(result: AnyResult) -> list[object]:
    """Return the columns that are the run's groups or clusters, whose ids a report must not show."""
    options = result._provenance()["recipe"]["options"]
    return [options[role] for role in ("groups", "cluster") if isinstance(options.get(role), str)]


def ratio_name(result: AnyResult) -> str:
    """Name the ratio that the final model's coefficients are logs of, whichever candidate it chose."""
    names = {member.method.ratio for member in result._winner.model("the final model").members}
    if len(names) == 1:
        return names.pop()
    return ""


def coefficient_table(result: AnyResult) -> pd.DataFrame:
    """Return each ``coefficient`` with its ``meaning``, and any ``se``, ratio, ``lower`` and ``upper``.

    It leaves out those of clusters, and of an absorbed factor, whose hundreds of levels are often people.
    """
    from scipy.special import ndtri

    kept = result.final._kept
    values = kept.model.fitted.listed_coefficients() if kept.model.absorbed else result.final.coefficients
    assert values is not None
    table = values.rename_axis("term").to_frame("coefficient")
    table["meaning"] = in_words(kept.model.encoder, values.index)
    if kept.standard_errors is not None:
        table["se"] = kept.standard_errors
    ratio = ratio_name(result)
    logs = values.where(values.index.isin(whole_effects(kept) if ratio else []))
    if logs.notna().any():
        with np.errstate(over="ignore"):
            table[ratio] = np.exp(logs)
            if "se" in table:
                reach = ndtri((1 + result._info.scorer.level) / 2) * table["se"]
                table["lower"] = np.exp(logs - reach)
                table["upper"] = np.exp(logs + reach)
    prefixes = [f"{factor}[" for factor in kept.model.factors_from(declared_clusters(result))]
    return table.loc[[not any(prefix in str(name) for prefix in prefixes) for name in table.index]]
