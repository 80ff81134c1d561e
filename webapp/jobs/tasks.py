from django.db import close_old_connections

from webapp.celery import app
from webapp.jobs import runner
from webapp.jobs.actions import TASK_NAME


@app.task(name=TASK_NAME)
def run_job(job_id: int) -> None:
    close_old_connections()
    runner.run_job(job_id)
