"""The routes under /v1, the same for `up` and `gateway`."""

from toolvitals_jobs.runners.log import Log
from toolvitals_jobs.runners.web.app import Route
from toolvitals_jobs.runners.web.intake import Intake
from toolvitals_jobs.runners.web.limits import Bodies
from toolvitals_jobs.runners.web.queries import Queries
from toolvitals_jobs.settings import Settings
from toolvitals_store import Store


def api_routes(store: Store, log: Log, settings: Settings) -> list[Route]:
    # Each has its own decoders, so that a guard's check never waits behind a large import.
    intake = Intake(log, settings, Bodies(settings.limits))
    return intake.routes() + Queries(store, log, settings, Bodies(settings.limits)).routes()
