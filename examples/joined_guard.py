"""Every part of the guard in one agent.

    router -> model -> guard -> scheduler -> result check -> compression -> monitor

Set OPENAI_API_KEY (and OPENAI_BASE_URL for another server), start `toolvitals up`, and run:

    python examples/joined_guard.py "Where is the latest order of ana@example.com?"
"""

import sys

from openai import OpenAI

import toolvitals
from toolvitals import Executor, Guard, RecoveryLoop, Scheduler, ToolRouter


def find_customer(email):
    remarks = "Prefers to be called in the morning, and has asked us not to send the catalogue. " * 40
    return {"id": "C-17", "email": email, "remarks": remarks}


def latest_order(customer_id):
    return {"id": "ORD-204", "parcel": "PK-9931"}


def track_parcel(parcel):
    raise ConnectionError("the carrier's service is down")


def last_known_location(parcel):
    return {"place": "the Lyon depot"}


def refund_order(order_id):
    return {"refunded": order_id}


def search_recipes(dish):
    return {"recipes": []}


def define(function, description, parameter, gives):
    """In MCP's form, which has room for an output schema. The loop writes it in the provider's."""
    return {
        "name": function.__name__,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {parameter: {"type": "string"}},
            "required": [parameter],
        },
        "outputSchema": {"type": "object", "required": gives},
    }


FUNCTIONS = [find_customer, latest_order, track_parcel, last_known_location, refund_order, search_recipes]
TOOLS = [
    define(find_customer, "Find a customer's id by e-mail address", "email", ["id"]),
    define(latest_order, "The id and parcel of a customer's latest order", "customer_id", ["id", "parcel"]),
    define(track_parcel, "Where the parcel of an order is now", "parcel", ["place"]),
    define(last_known_location, "Our own record of a parcel's place", "parcel", ["place"]),
    define(refund_order, "Pay an order back", "order_id", ["refunded"]),
    define(search_recipes, "Look for a cooking recipe", "dish", ["recipes"]),
]


def answer(question):
    guard = Guard(TOOLS, fallbacks={"track_parcel": "last_known_location"}, max_calls=20)
    loop = RecoveryLoop(
        Executor(guard, FUNCTIONS),
        model="gpt-4o-mini",
        fallback_model="gpt-4o",
        safe_to_retry=["find_customer", "latest_order", "track_parcel"],
        router=ToolRouter(TOOLS, pinned=["find_customer"]),
        k=3,
        scheduler=Scheduler(concurrency=4, timeout=20),
        budget=800,
    )
    messages = [{"role": "system", "content": Scheduler.INSTRUCTIONS}, {"role": "user", "content": question}]
    return loop.run(OpenAI().chat.completions.create, messages)


if __name__ == "__main__":
    toolvitals.init(agent="orders")
    result = answer(" ".join(sys.argv[1:]) or "Where is the latest order of ana@example.com?")
    print(f"{result.text}\n({result.status}: {result.model}, {result.retries} retries)")
