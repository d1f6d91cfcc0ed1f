"""Showing background jobs: a row for each, in a bar at the foot of every page.

Every tab sees the jobs that run and those that have failed. The tab that started a job also gets
its result, which opens by itself unless the user has since chosen something that it would replace.
"""

import copy
import time
from typing import Any, NamedTuple

import streamlit as st

from tokenloom.ui.fields import close_dialog
from tokenloom.ui.messages import as_text, errors_shown, notify, show_error
from tokenloom.ui.state import choices, choose, current_page, go_to, suggest
from tokenloom.workspace import Workspace, jobs, reference_to
from tokenloom.workspace.jobs import Job, jobs_in
from tokenloom.workspace.plans import Plan

_POLL_SECONDS = 0.4
_IDLE_POLL_SECONDS = 3
_DOING = {
    "read": "Reading",
    "mix": "Mixing",
    "train": "Training",
    "extend": "Extending",
    "prune": "Pruning",
    "adapt": "Fitting a model to",
    "compare": "Comparing",
    "score": "Scoring",
    "encode": "Encoding",
}


class _Awaited(NamedTuple):
    """A job that this tab started: on which page, and what that page had open."""

    page: str
    was_open: dict[str, Any]


def start_job(plan: Plan) -> None:
    """Start a job that belongs to this tab, and rerun the page to show it."""
    with errors_shown():
        failures = [job for job in _own_jobs() if job.state == "failed"]
        job = jobs.start_job(plan, Workspace())
        _awaited()[job.id] = _Awaited(current_page(), _open_on(current_page(), plan))
        close_dialog()
        for earlier in failures:
            earlier.dismiss()
        st.rerun()


def is_busy(*commands: str) -> bool:
    """Say whether this tab is waiting for a job with one of these commands."""
    return any(job.active and job.plan.command in commands for job in _own_jobs())


def failed_upload() -> Plan | None:
    """Give the plan of an upload that this tab could not read, whose files are still there."""
    failed = (job.plan for job in _own_jobs() if job.state == "failed")
    return next((plan for plan in failed if plan.command == "read" and plan.corpus.upload), None)


def show_jobs() -> None:
    """Open the results that this page was waiting for, and draw the bar."""
    # Taken first, so that a job which ends while the page is drawn still causes a rerun.
    running = [job for job in jobs_in(Workspace()) if job.active]
    for job in _own_jobs():
        page, was_open = _awaited()[job.id]
        if job.state == "done" and page == current_page() and _open_on(page, job.plan) == was_open:
            with errors_shown():
                _open_result(job, page)
    with st.container(key="jobs", gap=None):
        st.fragment(_draw_rows, run_every=_POLL_SECONDS if running else _IDLE_POLL_SECONDS)(running)


def _awaited() -> dict[str, _Awaited]:
    return choices("jobs")


def _own_jobs() -> list[Job]:
    return [job for job in jobs_in(Workspace()) if job.id in _awaited()]


def _open_on(page: str, plan: Plan) -> dict[str, Any]:
    """Give the choices of a page that the plan's result would replace, or put out of sight."""
    if plan.command == "compare":
        return copy.deepcopy(choices(page) | choices(f"{page}/form"))
    corpus = ("corpus", "source")
    names = {"read": corpus, "mix": corpus, "score": ("experiment", "new"), "encode": ("tab",)}
    return {name: choices(page).get(name) for name in names.get(plan.command, ())}


def _open_result(job: Job, page: str) -> None:
    """Make a finished job's result what a page has open, and dismiss the job."""
    if job.plan.command in ("read", "mix"):
        choose(page, corpus=job.saved, source=None)
    elif job.plan.command in ("compare", "score"):
        choose(page, experiment=job.saved, new=None)
    elif job.plan.command == "encode":
        choose(page, tab="Dataset")
    else:
        choose(page, result=job.saved)
        suggest("tokenizer", reference_to(job.workspace.tokenizers.entry(job.saved)))
    if output := job.plan.options.get("output"):
        notify(f"The model is saved in {output}")
    job.dismiss()


def _draw_rows(were_running: list[Job]) -> None:
    """Draw the rows. When a job has begun or ended, rerun the whole page instead."""
    found = jobs_in(Workspace())
    if [job for job in found if job.active] != were_running:
        st.rerun()
    for job in found:
        if job.state != "done" or job.id in _awaited():
            with st.container(key=f"job-{job.id}", horizontal=True, vertical_alignment="center"):
                _draw_row(job)


def _draw_row(job: Job) -> None:
    title = f"**{_DOING[job.plan.command]}** {as_text(job.plan.name)}"
    if job.active:
        seconds = time.monotonic() - job.started
        st.progress(job.share, f"{title} · {as_text(job.stage)} · {seconds:.0f} s")
        if st.button("Cancel", key=f"cancel-{job.id}"):
            job.cancel()
            st.rerun()
        return
    if job.error:
        with st.container(gap="xsmall"):
            st.markdown(f"{title} failed.")
            show_error(job.error)
    else:
        st.markdown(f"{title} is done.", width="stretch")
        if st.button("See the result", key=f"result-{job.id}", type="primary"):
            with errors_shown():
                _open_result(job, page := _awaited()[job.id].page)
                go_to(page)
    if st.button("Dismiss", key=f"dismiss-{job.id}", type="tertiary"):
        job.dismiss()
        st.rerun()
