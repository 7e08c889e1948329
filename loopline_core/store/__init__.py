"""The Redis store. No other package knows a key."""

from loopline_core.store.client import Store, open_store, retry_while_store_down
from loopline_core.store.connection.pipe import StoreFull, StoreUnavailable
from loopline_core.store.scripts import Write

__all__ = ["Store", "StoreFull", "StoreUnavailable", "Write", "open_store", "retry_while_store_down"]
