"""Where do the tokens go?"""

from toolvitals_dashboard.backend import backend
from toolvitals_dashboard.markup import draw
from toolvitals_dashboard.palette import SHADES
from toolvitals_dashboard.scope import Scope
from toolvitals_store.cost import Spend, build_cost


def show(scope: Scope) -> None:
    if scope.window.empty:
        draw("parts.nothing")
        return
    cost = build_cost(scope.window.store, scope.window.filters, backend().prices)
    draw("cost.page", cost, Spend.sum(cost.waste.values()), Spend.sum(cost.savings.values()), SHADES)
