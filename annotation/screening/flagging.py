"""What flags a study's notes, and what may be claimed for it.

The study's terms always flag a note, and a model may flag more. The lead chooses a trained model, or the terms alone,
or to let the study learn, in which case each new model from the abstractors' decisions takes over by itself.

A `version` is one stored model. An activation is the record of one choice of what screens a study. The spotter is the
study's search for its terms, with its rules for negation and sections.
"""

from typing import Any, NamedTuple

from annotation.screening.models import activation_of, setup_of
from annotation.studies.models import Study
from webapp.registry.models import ModelVersion


class Flagging(NamedTuple):
    """How a study's notes are flagged now."""

    version: ModelVersion | None  # the model in use, if there is one
    is_learning: bool  # whether a model that learns from the decisions will take over
    is_borrowed: bool  # whether the model was trained for another study
    is_outdated: bool  # whether the terms or rules have changed since it was trained
    target: float | None  # the share of cases that it is set to catch, if that was measured on this study's cases

    @property
    def uses_model(self) -> bool:
        return self.version is not None

    @property
    def point(self) -> dict[str, Any] | None:
        """Return the figures that training measured at the target, if there is one."""
        return point_at(self.version, self.target)

    @property
    def keeps_features(self) -> bool:
        """Say whether screening keeps each note's features, for the next model that the study learns."""
        return self.version is not None and is_self_taught(self.version)

    @property
    def is_terms_alone(self) -> bool:
        """Say whether the lead has chosen to use no model, now or later."""
        return not self.uses_model and not self.is_learning


def flagging_of(study: Study) -> Flagging:
    """Describe the lead's last choice. Until there is one, a study learns from its decisions."""
    activation = activation_of(study)
    is_learning = activation is None or activation.keeps_learning
    version = activation.version if activation else None
    if version is None:
        return Flagging(version=None, is_learning=is_learning, is_borrowed=False, is_outdated=False, target=None)
    return Flagging(
        version,
        is_learning,
        is_borrowed=not is_trained_for(version, study),
        is_outdated=has_other_terms(version, study),
        target=setup_of(study).recall if is_checked_for(version, study) else None,
    )


def point_at(version: ModelVersion | None, target: float | None) -> dict[str, Any] | None:
    """Return the figures that a model's training measured at a target recall, or None if it has none there."""
    curve = version.figures.get("curve", []) if version else []
    return next((point for point in curve if point["target"] == target), None)


def is_trained_for(version: ModelVersion, study: Study) -> bool:
    """Say whether the model learned from this study's notes, and not from another study's or another project's."""
    return version.settings.get("study") == study.pk and not is_copy(version)


def is_copy(version: ModelVersion) -> bool:
    """Say whether the model was copied here from another project."""
    return version.copied_from_id is not None


def has_measured_recall(version: ModelVersion) -> bool:
    """Say whether the model's recall was measured in training. That of a model from decisions cannot be."""
    # The curve has the measured recall at each target. Decisions cover flagged patients only, so they give none.
    return "curve" in version.figures


def is_checked_for(version: ModelVersion, study: Study) -> bool:
    """Say whether the model's recall was measured, and on this study's cases."""
    return is_trained_for(version, study) and has_measured_recall(version)


def is_self_taught(version: ModelVersion) -> bool:
    """Say whether the model was learned from decisions as they came in, with no one asking for it."""
    return bool(version.settings.get("learning"))


def has_other_terms(version: ModelVersion, study: Study) -> bool:
    """Say whether the study's terms or rules differ from those that the model was trained with."""
    return bool(version.settings["spotter"] != study.spotter.settings())
