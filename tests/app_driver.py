"""Driving the app's pages without a browser, for the tests that share it."""

import time

from streamlit import config
from streamlit.testing.v1 import AppTest

from tokenloom.bundle import BUNDLE
from tokenloom.ui import PAGES
from tokenloom.ui.state import Tab
from tokenloom.workspace import Workspace
from tokenloom.workspace.jobs import jobs_in


def open_page(name, **query):
    app = AppTest.from_file(BUNDLE / "app.py", default_timeout=120)
    app.switch_page(PAGES[name.capitalize()].script)
    app.query_params.update(query)
    # No browser is there to say which tab this is.
    app.session_state["tab"] = Tab()
    return run(app)


def run(app):
    app = app.run()
    assert not app.exception
    return app


def choices(app, scope):
    return app.session_state["tab"].choices.setdefault(scope, {})


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def click(app, label):
    return run(labelled(app.button, label).click())


def serve_on(address):
    before = config.get_option("server.address")
    config.set_option("server.address", address)
    yield
    config.set_option("server.address", before)


def wait_for_jobs(app):
    jobs = [job for job in jobs_in(Workspace()) if job.id in choices(app, "jobs")]
    while any(job.active for job in jobs):
        time.sleep(0.05)
    return jobs
