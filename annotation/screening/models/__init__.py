"""The tables of case finding, gathered here from a file for each subject."""

from annotation.screening.models.audits import Audit, AuditFinding, AuditOutcome, AuditSeat
from annotation.screening.models.candidates import (
    ASKED_STANDINGS,
    CASE_STANDINGS,
    Candidate,
    Decision,
    Outcome,
    RecruitmentStep,
    Stage,
    Standing,
)
from annotation.screening.models.double import DoubleSetup, SecondFinding, SecondSeat
from annotation.screening.models.extracts import ExtractRequest, StoredExtract
from annotation.screening.models.findings import Field, Finding, FormDraft
from annotation.screening.models.flags import KeptFeatures, Recheck, Result, Setup, activation_of, model_use, setup_of
from annotation.screening.models.referrals import Referral
from annotation.screening.models.trainings import Label, LabelSource, Mistake, Training

__all__ = [
    "ASKED_STANDINGS",
    "CASE_STANDINGS",
    "Audit",
    "AuditFinding",
    "AuditOutcome",
    "AuditSeat",
    "Candidate",
    "Decision",
    "DoubleSetup",
    "ExtractRequest",
    "Field",
    "Finding",
    "FormDraft",
    "KeptFeatures",
    "Label",
    "LabelSource",
    "Mistake",
    "Outcome",
    "Recheck",
    "RecruitmentStep",
    "Referral",
    "Result",
    "SecondFinding",
    "SecondSeat",
    "Setup",
    "Stage",
    "Standing",
    "StoredExtract",
    "Training",
    "activation_of",
    "model_use",
    "setup_of",
]
