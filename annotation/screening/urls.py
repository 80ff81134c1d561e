from django.urls import path

from annotation.screening import views

app_name = "screening"
urlpatterns = [
    path("screening/", views.overview, name="overview"),
    path("screening/use/<int:version_id>/", views.use_model, name="use_model"),
    path("review/", views.next_candidate, name="next"),
    path("review/<int:candidate_id>/", views.candidate_page, name="candidate"),
    path("review/<int:candidate_id>/decide/", views.decide, name="decide"),
]
