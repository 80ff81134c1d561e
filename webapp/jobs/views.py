from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.jobs import actions
from webapp.jobs.models import Job


@project_view(*OVERSEERS)
def job_list(request: Request, project: Project) -> HttpResponse:
    jobs = Job.objects.filter(project=project).worth_showing().select_related("created_by")
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 20).get_page(request.GET.get("page"))})


@project_view(*OVERSEERS)
def job_page(request: Request, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, project=project, pk=job_id)
    return render(request, "jobs/card.html" if request.htmx else "jobs/job.html", {"job": job})


@project_view(Role.LEAD)
@require_POST
def cancel(request: Request, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, project=project, pk=job_id)
    actions.cancel(request.user, job)
    return redirect(job)
