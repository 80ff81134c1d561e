"""The invented patient whom the demo's coder and abstractor meet first, from `first_patient.toml`."""

import tomllib
from pathlib import Path
from typing import Any

from ml.corpus.notes import NoteRecord
from ml.corpus.stays import Stay
from webapp.portal.demo.notes import INVENTED_MARK, Visit

_PATIENT = tomllib.loads(Path(__file__).with_name("first_patient.toml").read_text(encoding="utf-8"))


def first_patients_visits() -> list[Visit]:
    """Return her hospital stay and a later clinic visit. Both await coding."""
    stay = _PATIENT["stay"]
    details = Stay(stay["admitted"], stay["discharged"], stay["disposition"], stay["admitting_diagnosis"])
    follow_up = _PATIENT["follow_up"]
    return [
        _visit(1, "DISCHARGE SUMMARY", stay["text"], date=details.discharged, setting="inpatient", stay=details),
        _visit(2, "CLINIC NOTE", follow_up["text"], date=follow_up["date"], setting="outpatient"),
    ]


def _visit(number: int, title: str, body: str, **note_fields: Any) -> Visit:
    encounter_id = f"{_PATIENT['patient_id']}-V{number}"
    note = NoteRecord(
        note_id=f"{encounter_id}-N1",
        patient_id=_PATIENT["patient_id"],
        encounter_id=encounter_id,
        text=f"{title}\n{INVENTED_MARK}\n\n{body}",
        age=_PATIENT["age"],
        sex=_PATIENT["sex"],
        service=_PATIENT["service"],
        died=False,
        **note_fields,
    )
    return Visit([note], codes=[], is_coded=False)
