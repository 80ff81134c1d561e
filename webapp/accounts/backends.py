from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend


class Backend(ModelBackend):
    def user_can_authenticate(self, user: Any) -> bool:
        """Without `--demo`, a demo account can neither sign in nor stay signed in."""
        return super().user_can_authenticate(user) and (settings.DEMO or not user.is_demo)
