from django.urls import path

from webapp.notes import views

app_name = "notes"
urlpatterns = [
    path("", views.note_list, name="list"),
    path("<int:note_id>/", views.note_page, name="note"),
    path("import/", views.import_page, name="import"),
    path("import/<int:import_id>/", views.import_report, name="import_report"),
    path("export.<format:format>", views.export, name="export"),
]
