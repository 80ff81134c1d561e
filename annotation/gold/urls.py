from django.urls import include, path

from annotation.gold.views import desk, rounds

app_name = "gold"
in_round = [
    path("", rounds.round_page, name="round"),
    path("close/", rounds.close, name="close"),
    path("rate/", desk.next_note, name="next"),
    path("rate/<int:seat_id>/", desk.seat_page, name="seat"),
    path("rate/<int:seat_id>/save/", desk.rate, name="rate"),
]
urlpatterns = [
    path("studies/<int:study_id>/rounds/", rounds.round_list, name="rounds"),
    path("studies/<int:study_id>/rounds/new/", rounds.new_round, name="new_round"),
    path("rounds/<int:round_id>/", include(in_round)),
]
