"""Where tokens and money went. Every figure here is an estimate."""

from toolvitals_store.cost.model import Cost, ModelCost, Spend, ToolCost
from toolvitals_store.cost.prices import Price, PriceList
from toolvitals_store.cost.report import build_cost

__all__ = ["Cost", "ModelCost", "Price", "PriceList", "Spend", "ToolCost", "build_cost"]
