"""What a site holds, as its lead's programs would read it, and what each of its models makes of two notes."""

import json
from dataclasses import asdict

from django.test import Client, override_settings

from annotation.screening.definition_files.file_format import write_definition
from annotation.screening.definition_files.whole import whole_definition_of
from annotation.screening.form.abstraction import Entries
from annotation.screening.form.drafts import find_draft
from annotation.screening.models import Decision, FormDraft, Referral
from annotation.studies.models import Study
from coding.models import CorrectionPlace
from ml.coder.encounter import EncounterToCode, NoteToCode
from ml.corpus.notes import NoteRecord
from ml.screening.model import ScreeningModel
from ml.suggestion.site_model import SiteModel
from webapp.accounts import tokens
from webapp.accounts.models import Project, User
from webapp.audit.models import Entry
from webapp.catalogue.coder import site_coder
from webapp.catalogue.models import SitePhrase
from webapp.notes.patients import patient_ids_known_as
from webapp.portal.api import LISTINGS_BY_SLUG
from webapp.registry.models import ModelPurpose, load_model, versions_with_folders

PASSWORD = "an invented password"
NOTES = ["Invented note. Chronic systolic heart failure, with oedema.", "Invented note. Hypertension, well treated."]


@override_settings(TIME_ZONE="UTC")
def as_read():
    project, lead = Project.objects.get(), User.objects.get(username="lead")
    assert lead.check_password(PASSWORD)
    read = {"audit log": list(Entry.objects.order_by("pk").values("id", "action", "user_id", "subject_id"))}
    client = Client(headers={"Authorization": f"Bearer {tokens.create(lead, 'Reading', 1)}", "Host": "localhost"})

    def get(path, **query):
        reply = client.get(f"/api/v1/projects/{project.pk}/{path}/", query)
        assert reply.status_code == 200, path
        return reply.json()

    read |= {slug: get(slug, limit=1000, text=True)["results"] for slug in LISTINGS_BY_SLUG}
    read["sheets"] = [get(f"encounters/{each['id']}/sheet")["codes"] for each in read["encounters"]]
    read |= _what_no_list_shows(project)
    return read | {"models' results": list(map(_results, versions_with_folders().order_by("pk")))}


def _what_no_list_shows(project):
    studies, decisions = Study.objects.order_by("pk"), Decision.objects.order_by("pk")
    drafts = [
        find_draft(each.user, each.study, each.patient_id, each.desk, last=None)
        for each in FormDraft.objects.order_by("pk")
    ]
    places = CorrectionPlace.objects.order_by("pk")
    return {
        "definitions": [json.loads(write_definition(whole_definition_of(study))) for study in studies],
        "entries": [asdict(Entries.of(decision)) for decision in decisions],
        "drafts": [dict(draft.lists()) for draft in drafts],
        "referrals": list(Referral.objects.order_by("pk").values("note_id", "reason", "was_missed")),
        "phrases": list(SitePhrase.objects.order_by("pk").values("words", "code")),
        "corrections": list(places.values("correction__code", "note_id", "start", "end")),
        "other identifiers": [patient_ids_known_as([project.pk], [name]) for name in ("001017", "p2")],
    }


def _results(version):
    if version.kind == ModelPurpose.SCREENING:
        model = load_model(version.folder, ScreeningModel.load)
        screened = model.screen([NoteRecord("n", "p", "e", text) for text in NOTES])
        return [{"flagged": bool(each.flagged), "score": each.score} for each in screened]
    model = load_model(version.folder, SiteModel.load)
    encounters = [EncounterToCode([NoteToCode(text)]) for text in NOTES]
    if model.diagnoses:
        # Its probabilities rest on the installation's code book, which a later release may improve.
        own_parts = {"blend": model.diagnoses.blend, "threshold": model.threshold}
        suggested = [{each.code: each.suggested for each in model.suggest(one, site_coder, 1)} for one in encounters]
        terms = [_probabilities(model.diagnoses.terms.suggest(text, 100)) for text in NOTES]
        return own_parts | {"first suggestions": suggested, "by its terms": terms}
    return [_probabilities(model.suggest(one, site_coder, 100)) for one in encounters]


def _probabilities(suggestions):
    return {each.code: each.probability for each in suggestions}
