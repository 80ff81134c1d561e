from django.urls import path

from coding import views

app_name = "coding"
urlpatterns = [
    path("", views.overview, name="overview"),
    path("terminology/", views.from_terminology, name="from_terminology"),
    path("training/<int:job_id>/", views.training_curves, name="training"),
    path("models/<int:version_id>/", views.model_page, name="model"),
    path("use/<int:version_id>/", views.use_model, name="use_model"),
    path("charts/", views.next_chart, name="next"),
    path("charts/<int:chart_id>/", views.chart_page, name="chart"),
    path("charts/<int:chart_id>/suggestions/<int:suggestion_id>/", views.decide, name="decide"),
    path("charts/<int:chart_id>/finish/", views.finish, name="finish"),
    path("charts/<int:chart_id>/reopen/", views.reopen, name="reopen"),
]
