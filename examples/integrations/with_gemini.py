"""Automatic function calling on the google-genai SDK. Needs GEMINI_API_KEY."""

from google import genai

import toolvitals

toolvitals.init(agent="shop")


def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


client = genai.Client()
reply = client.models.generate_content(
    model="gemini-2.5-flash", contents="How many A1 are in stock?", config={"tools": [get_stock]}
)
print(reply.text)
