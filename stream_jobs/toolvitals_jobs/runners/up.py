"""The embedded runner: ingest, analysis, alerts and the dashboard in one process, on one port."""

from collections.abc import Callable
from contextlib import ExitStack

from toolvitals_jobs.alerts import Dispatcher
from toolvitals_jobs.runners.background import Routine
from toolvitals_jobs.runners.embedded import EmbeddedLog
from toolvitals_jobs.runners.web.api import api_routes
from toolvitals_jobs.runners.web.app import WebApp
from toolvitals_jobs.runners.web.dashboard import dashboard_app
from toolvitals_jobs.runners.web.server import listen, serve, url_of
from toolvitals_jobs.settings import Settings
from toolvitals_store import Store


def run(settings: Settings, on_ready: Callable[[str], object]) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings))
        url = url_of(listener)
        store = stack.enter_context(Store.open(settings.store.location))
        store.migrate(settings.store.retention_days)
        log = stack.enter_context(EmbeddedLog(store, settings))
        alerts = Dispatcher(store, settings.alerts, base_url=url)
        stack.enter_context(Routine("sending alerts", alerts.run_once, rest=1))
        bridge = None
        if settings.kafka.servers:
            from toolvitals_jobs.runners.cluster.bridge import bridging

            bridge = stack.enter_context(bridging(settings, store, log))
        app = WebApp(
            settings,
            lambda: log.problem() or (bridge.problem if bridge else None),
            api_routes(store, log, settings),
            dashboard_app(store, log, settings, url),
        )
        serve(app, listener, on_ready)
