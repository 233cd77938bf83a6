"""Each candidate's information criteria, or the reason that one does not apply."""

from collections.abc import Sequence

from ...stats.selection import criteria
from .bases import Basis
from .result import Agreement, Criteria

CHOOSING = ("aic", "aicc", "bic", "cp", "gcv", "leave_one_out")

_BY_LIKELIHOOD = ("log_likelihood", "aic", "aicc", "bic")


def criteria_of(bases: Sequence[Basis | None], rows: int) -> list[Criteria]:
    normal = [basis for basis in bases if basis and basis.likelihood == "normal"]
    largest = max(normal, key=lambda basis: (basis.freedom, -basis.squared_error), default=None)
    variance = None
    if largest and largest.log_likelihood is not None and largest.freedom < rows:
        variance = largest.squared_error * rows / (rows - largest.freedom)
    nothing = no_criteria("it is for linear models and GLMs, short of penalised ones with very many classes")
    return [_criteria(basis, rows, variance) if basis else nothing for basis in bases]


def no_criteria(reason: str) -> Criteria:
    return Criteria(why_null={name: reason for name in Criteria.model_fields if name != "why_null"})


def _criteria(basis: Basis, rows: int, variance: float | None) -> Criteria:
    figures: dict[str, object] = {"degrees_of_freedom": basis.freedom}
    why_null: dict[str, str] = {}
    # As in R, the error variance counts as a parameter.
    parameters = basis.freedom + (basis.likelihood == "normal")
    if (fit := basis.log_likelihood) is None:
        why_null |= dict.fromkeys(
            _BY_LIKELIHOOD, "the model fits the rows exactly, so its likelihood is unbounded"
        )
    else:
        figures |= {
            "log_likelihood": fit,
            "aic": criteria.aic(fit, parameters),
            "bic": criteria.bic(fit, parameters, rows),
        }
        if rows > parameters + 1:
            figures["aicc"] = criteria.aicc(fit, parameters, rows)
    if basis.likelihood != "normal":
        why_null |= dict.fromkeys(("cp", "gcv", "leave_one_out"), "it is for squared error with normal noise")
    else:
        if variance is not None:
            figures["cp"] = criteria.cp(basis.squared_error, basis.freedom, rows, variance)
        if basis.freedom < rows - 1e-6:
            figures["gcv"] = criteria.gcv(basis.squared_error, basis.freedom, rows)
    figures |= {"leave_one_out": basis.leave_one_out, "highest_leverages": basis.leverages}
    reasons = {
        "aicc": "it needs more rows than parameters",
        "cp": "the largest candidate leaves no residuals to estimate the variance from",
        "gcv": "it needs more rows than degrees of freedom",
        "leave_one_out": 'one fit does not give it exactly, or not cheaply; use the scheme "leave_one_out"',
        "highest_leverages": "it is for one smooth output, so not for L1 penalties, bounds or many classes",
    }
    why_null = {name: reason for name, reason in reasons.items() if figures.get(name) is None} | why_null
    return Criteria.model_validate(figures | {"why_null": why_null})


def agreement(
    every: Sequence[Criteria], bases: Sequence[Basis | None], best: int, simplest: int
) -> Agreement:
    picks: dict[str, int | None] = {"cross_validation": best, "one_standard_error": simplest}
    why_null = {}
    for name in CHOOSING:
        values = {at: value for at, each in enumerate(every) if (value := getattr(each, name)) is not None}
        if not values:
            why_null[name] = "it applies to no candidate"
        elif len({basis.likelihood for at in values if (basis := bases[at])}) > 1:
            why_null[name] = "a density of amounts cannot be compared with a probability of counts"
        picks[name] = None if name in why_null else min(values, key=values.__getitem__)
    others = {pick for name, pick in picks.items() if pick is not None and name != "one_standard_error"}
    return Agreement(picks=picks, agree=len(others) == 1, why_null=why_null)
