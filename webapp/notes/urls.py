"""The addresses of the pages for searching, reading and importing a project's notes."""

from django.urls import path

from webapp.notes.counts.views import newer_counts
from webapp.notes.views import importing, notes, previewing

app_name = "notes"
urlpatterns = [
    path("", notes.note_list, name="list"),
    path("<int:note_id>/", notes.note_page, name="note"),
    path("counts/", newer_counts, name="newer_counts"),
    path("unread/", notes.unread_notes, name="unread"),
    path("export.<format:format>", notes.export_notes, name="export"),
    path("import/", importing.import_page, name="import"),
    path("import/watch/", importing.watch_folder, name="watch"),
    path("import/preview/<int:upload_id>/", previewing.preview_page, name="preview"),
    path("import/preview/<int:upload_id>/forecast/", previewing.forecast_card, name="forecast"),
    path("import/<int:import_id>/", importing.import_report, name="import_report"),
    path("import/<int:import_id>/undo/", importing.undo_import, name="undo"),
]
