"""How a request describes a model for the service to fit."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ..shapes import Asked

Task = Literal["regression", "classification"]

EstimatorName = Literal[
    "linear",
    "ridge",
    "lasso",
    "elastic_net",
    "logistic",
    "poisson",
    "decision_tree",
    "random_forest",
    "extra_trees",
    "gradient_boosting",
    "nearest_neighbors",
]


class Polynomial(Asked):
    """Add the powers and products of the number columns."""

    step: Literal["polynomial"]
    degree: int = Field(ge=1, le=20)


class SelectKBest(Asked):
    """Keep the encoded columns that have the largest F statistics against the target."""

    step: Literal["select_k_best"]
    k: int = Field(ge=1)


RecipeStep = Annotated[Polynomial | SelectKBest, Field(discriminator="step")]


class Recipe(Asked):
    """A model to fit here."""

    estimator: EstimatorName
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """The estimator's parameters, by scikit-learn's names."""
    steps: tuple[RecipeStep, ...] = Field(default=(), max_length=8)
    """Applied in order before the estimator, and learned from the same rows."""
    standardize: bool = True
    """Whether penalised estimators and neighbours get columns of mean 0 and variance 1."""
