"""The ClickHouse store: its tables, its typed client, reports and comparisons. All SQL lives here."""

from toolvitals_store.errors import Fenced, StoreError, StoreUnavailable
from toolvitals_store.filters import Filters
from toolvitals_store.store import Store

__all__ = ["Fenced", "Filters", "Store", "StoreError", "StoreUnavailable"]
