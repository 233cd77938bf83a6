"""The steps of a calibration: fit the members, score the rows that each did not see, and judge."""

from dataclasses import dataclass, replace

import numpy as np

from ...models.choices import Auto
from ...models.committees import Committee, Member
from ...models.leave_one_out import has_shortcut, leave_each_out
from ...models.recipes import Recipe
from ...predictors.origin import Origin
from ...predictors.predictor import Predictor
from ...shapes import Notice
from ...storage.models import StoredModel
from ..plan import Workspace
from ..sources.forms import source_of
from ..sources.source import Source
from .doubts import about_new_classes, about_order, about_own_model
from .judging import judge
from .members import Fitter
from .methods import ROTATIONS, Rotation
from .overlap import about_twins
from .request import CalibrationRequest
from .schemes import scheme_of
from .searching import FromSearch
from .selecting import FromCandidates
from .split import Frames, Split, split_rows
from .trials import Scored


@dataclass(frozen=True)
class Work:
    """A request with its rows. Every shard makes the same one."""

    source: Source
    split: Split
    rotation: Rotation

    @classmethod
    def of(cls, request: CalibrationRequest, stored: dict[str, StoredModel], frames: Frames) -> Work:
        source: Source
        if request.candidates or isinstance(request.model, Auto):
            source = (FromCandidates if request.candidates else FromSearch)(request, frames["dataset"])
        else:
            source = source_of(request.model, stored, refit=request.uses_every_row)
        split = split_rows(request, source, frames)
        return cls(source, split, ROTATIONS[request.method](split, scheme_of(split, None)))

    @property
    def needs_no_refits(self) -> bool:
        request, width = self.split.request, len(self.split.roles.model)
        plain = request.method == "jackknife_plus" and not (request.learns_spread or request.split_by)
        return (
            plain
            and isinstance(request.model, Recipe)
            and has_shortcut(request.model, self.split.training.rows.first(width))
        )

    def members(self, fits: range, workspace: Workspace) -> list[Member]:
        fitter = Fitter(self.split, self.source, workspace)
        samples = (self.split.training.take(self.rotation.training(fit)) for fit in fits)
        return [fitter.settled(sample).member(sample) for sample in samples]

    def settled(self, workspace: Workspace) -> Work:
        """With its one choice among candidates made. A method that uses every row makes one per model."""
        if self.split.request.uses_every_row:
            return self
        return replace(
            self, source=Fitter(self.split, self.source, workspace).settled(self.split.training).source
        )

    def committee(self, workspace: Workspace) -> Committee:
        """Fitted in this process."""
        split, recipe = self.split, self.split.request.model
        if isinstance(recipe, Recipe) and self.needs_no_refits:
            width = len(split.roles.model)
            sample = Fitter(split, self.source, workspace).on_scale(split.training).first(width)
            return leave_each_out(recipe, split.features[:width], sample.rows, sample.targets)
        return self.rotation.committee(self.members(range(self.rotation.fits), workspace))

    def predictor(self, committee: Committee, origin: Origin) -> tuple[Predictor, list[Notice]]:
        split, sample, members = self.split, self.rotation.calibration, self.rotation.members
        scheme = scheme_of(split, committee)
        # The scores come from the compiled models, the same ones that will serve.
        outputs = committee.held_out(sample.rows.first(committee.inputs), members)[:, np.newaxis]
        scheme.rule.check(outputs, sample.positions, compiled=committee.why_not_compiled is None)
        doubts = (
            about_twins(split)
            + about_order(split)
            + (
                about_new_classes(split)
                if split.fitted_here
                else about_own_model(split, scheme.rule, sample, outputs)
            )
        )
        scored = Scored.of(scheme, sample, outputs)
        parts = {
            "target": split.roles.target,
            "features": split.features,
            "committee": committee,
            "origin": origin,
        }
        predictor = Predictor(**parts, calibration=scheme.with_scores(scored.scores, scored.strata, members))
        report, findings = judge(predictor, split, scored)
        warnings = split.warnings + doubts + findings
        report = report.model_copy(update={"warnings": tuple(warnings)})
        return Predictor(**parts, calibration=predictor.calibration, report=report), warnings
