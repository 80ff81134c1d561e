from django.urls import path

from webapp.catalogue import views

app_name = "catalogue"
urlpatterns = [path("administration/terminology/", views.releases, name="releases")]
