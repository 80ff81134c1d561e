from celery import Celery
from django.conf import settings

app = Celery("chartsift", broker=settings.BROKER_URL)
app.conf.update(
    # The Job row is the truth, so messages need no results, late acknowledgement or remote control.
    task_ignore_result=True,
    task_publish_retry=False,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"max_retries": 1},
)
