"""The addresses of a project's coding pages: the lead's first, and then the coders'."""

from django.urls import path

from coding.views import audits, desk, editing, hand_offs, lead, learning, lookup, worklist

app_name = "coding"
urlpatterns = [
    path("", lead.overview, name="overview"),
    path("dashboard/", lead.dashboard_page, name="dashboard"),
    path("code-book/", lead.add_code_book, name="add_code_book"),
    path("pause/", lead.pause, name="pause"),
    path("resume/", lead.resume, name="resume"),
    path("suggest-again/", lead.suggest_again, name="suggest_again"),
    path("training/<int:job_id>/", lead.training_curves, name="training"),
    path("models/<int:version_id>/", lead.model_page, name="model"),
    path("models/<int:version_id>/compare/", lead.compare, name="compare"),
    path("models/<int:version_id>/use/", lead.use_model, name="use_model"),
    path("learning/", learning.learning_page, name="learning"),
    path("learning/on/", learning.turn_retraining_on, name="turn_retraining_on"),
    path("learning/off/", learning.turn_retraining_off, name="turn_retraining_off"),
    path("learning/corrections/<int:correction_id>/accept/", learning.accept_correction, name="accept_correction"),
    path("learning/corrections/<int:correction_id>/dismiss/", learning.dismiss_correction, name="dismiss_correction"),
    path("hand-offs/", hand_offs.hand_offs_page, name="hand_offs"),
    path("audits/", audits.audits_page, name="audits"),
    path("audits/cancel/", audits.cancel_waiting, name="cancel_audits"),
    path("audits/<int:coding_audit_id>/cancel/", audits.cancel_one, name="cancel_audit"),
    path("audits/read/", audits.mark_as_read, name="read_audits"),
    path("audits/next/", audits.next_audit, name="next_audit"),
    path("worklist/", worklist.worklist_page, name="worklist"),
    path("encounters/", desk.next_chart, name="next"),
    path("encounters/<int:chart_id>/", desk.chart_page, name="chart"),
    path("encounters/<int:chart_id>/edit/", editing.edit, name="edit"),
    path("encounters/<int:chart_id>/ready/", editing.suggestions_ready, name="ready"),
    path("encounters/<int:chart_id>/search/", lookup.find_codes, name="search"),
    path("encounters/<int:chart_id>/explain/", lookup.dock, name="dock"),
    path("encounters/<int:chart_id>/draft/", lookup.draft, name="draft"),
    path("encounters/<int:chart_id>/audit/", audits.start_audit, name="start_audit"),
    path("encounters/<int:chart_id>/history/", desk.history, name="history"),
    path("encounters/<int:chart_id>/hold/", desk.hold, name="hold"),
    path("encounters/<int:chart_id>/finalise/", desk.finalise, name="finalise"),
    path("encounters/<int:chart_id>/reopen/", desk.reopen, name="reopen"),
]
