"""The addresses of case finding, each under its study's."""

from django.urls import path

from annotation.screening.data import views as data
from annotation.screening.double.views import desk as second_desk
from annotation.screening.double.views import overview as double
from annotation.screening.double.views import resolution
from annotation.screening.form import views as form
from annotation.screening.views import (
    audit_desk,
    audits,
    classifiers,
    criteria,
    desk,
    overview,
    patients,
    recruitment,
    report,
)

app_name = "screening"
urlpatterns = [
    path("screening/", overview.overview, name="overview"),
    path("screening/start/", overview.start_screening, name="start"),
    path("screening/settings/", overview.settings_page, name="settings"),
    path("form/", form.form_page, name="form"),
    path("form/fields/new/", form.new_field, name="new_field"),
    path("form/fields/<int:field_id>/", form.edit_field, name="edit_field"),
    path("form/fields/<int:field_id>/move/", form.move_field, name="move_field"),
    path("form/fields/<int:field_id>/retire/", form.retire_field, name="retire_field"),
    path("form/drafts/<int:patient_id>/<slug:desk>/", form.keep_draft, name="draft"),
    path("screening/flow.svg", overview.export_flow, name="export_flow"),
    path("screening/log.<format:format>", overview.export_log, name="export_log"),
    path("screening/cohort.<format:format>", overview.export_cohort, name="export_cohort"),
    path("criteria/", criteria.criteria_page, name="criteria"),
    path("criteria/add/", criteria.add_criterion, name="add_criterion"),
    path("criteria/change/", criteria.change_criterion, name="change_criterion"),
    path("screening/data/", data.data_page, name="data"),
    path("screening/data/redcap.zip", data.export_redcap, name="export_redcap"),
    path("screening/data/tidy.zip", data.export_tidy, name="export_tidy"),
    path("form/import/", data.import_dictionary, name="import_dictionary"),
    path("classifiers/", classifiers.classifiers, name="classifiers"),
    path("classifiers/labels/", classifiers.import_labels, name="import_labels"),
    path("classifiers/terms/", classifiers.use_terms, name="use_terms"),
    path("classifiers/<int:version_id>/", classifiers.model_page, name="model"),
    path("classifiers/<int:version_id>/use/", classifiers.use_model, name="use_model"),
    path("classifiers/reports/<int:training_id>/", report.report, name="report"),
    path("classifiers/reports/<int:training_id>/errors/", report.mistakes, name="mistakes"),
    path("classifiers/reports/<int:training_id>/errors/<int:mistake_id>/", report.mistake_page, name="mistake"),
    path("review/", desk.next_candidate, name="next"),
    path("review/<int:candidate_id>/", desk.candidate_page, name="candidate"),
    path("review/<int:candidate_id>/notes/", desk.more_notes, name="more_notes"),
    path("review/<int:candidate_id>/decide/", desk.decide, name="decide"),
    path("screening/patients/", patients.patients, name="patients"),
    path("screening/patients/find/", patients.find_patient, name="find"),
    path("double/", double.overview, name="double"),
    path("double/draw/", double.draw_from_decided, name="double_draw"),
    path("double/agreement/<slug:key>/", double.agreement_patients, name="double_agreement"),
    path("double/proposals/<slug:key>/", double.proposal_patients, name="double_proposals"),
    path("double/<int:seat_id>/", resolution.resolution_page, name="double_resolution"),
    path("second/", second_desk.next_seat, name="second_next"),
    path("second/<int:seat_id>/", second_desk.seat_page, name="second_seat"),
    path("second/<int:seat_id>/notes/", second_desk.more_notes, name="second_more_notes"),
    path("second/<int:seat_id>/save/", second_desk.save_finding, name="second_save"),
    path("recruitment/", recruitment.recruitment, name="recruitment"),
    path("recruitment/save/", recruitment.recruit, name="recruit"),
    path("audits/", audits.audits, name="audits"),
    path("audits/<int:audit_id>/", audits.audit_page, name="audit"),
    path("audits/<int:audit_id>/close/", audits.close, name="close_audit"),
    path("audits/<int:audit_id>/read/", audit_desk.next_seat, name="audit_next"),
    path("audits/<int:audit_id>/read/<int:seat_id>/", audit_desk.seat_page, name="audit_seat"),
    path("audits/<int:audit_id>/read/<int:seat_id>/notes/", audit_desk.more_notes, name="audit_more_notes"),
    path("audits/<int:audit_id>/read/<int:seat_id>/save/", audit_desk.save_finding, name="audit_read"),
]
