"""The openai and anthropic SDKs, which share their base client.

Anthropic's middleware is given to one client when it is made, and openai has none. The base class is
the one place that also reaches clients made before `init`, and every way to call: plain, parsed, raw
or streamed.
"""

from time import perf_counter
from types import ModuleType
from typing import Any, Final

from wrapt import wrap_function_wrapper

from toolvitals.integrations import collector_for
from toolvitals.integrations.hooks import harmless
from toolvitals.integrations.responses import watch

_SENT: Final = "_toolvitals_sent"


def install(name: str, module: ModuleType) -> None:
    @harmless
    def observe(response: Any) -> None:
        first = response.history[0] if response.history else response  # A redirect makes a new request.
        # Taking the mark off also keeps a response that is processed twice from counting twice.
        if (collector := collector_for(name)) and (sent := vars(first.request).pop(_SENT, None)):
            watch(collector, response, sent)

    def build_request(wrapped: Any, _: object, args: Any, kwargs: Any) -> Any:
        request = wrapped(*args, **kwargs)
        if collector_for(name):
            setattr(request, _SENT, perf_counter())
        return request

    def process(wrapped: Any, _: object, args: Any, kwargs: Any) -> Any:
        # A failed request still brought results, and some providers report a bad call as an error.
        observe(args[0] if args else kwargs.get("response"))
        return wrapped(*args, **kwargs)

    wrap_function_wrapper(module, "BaseClient._build_request", build_request)
    wrap_function_wrapper(module, "BaseClient._make_status_error_from_response", process)
    wrap_function_wrapper(module, "SyncAPIClient._process_response", process)
    wrap_function_wrapper(module, "AsyncAPIClient._process_response", process)
