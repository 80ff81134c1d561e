from django.urls import path

from webapp.portal import views

app_name = "portal"
urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.health, name="health"),
    path("projects/<int:project_id>/", views.project_page, name="project"),
]
