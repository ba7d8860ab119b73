"""openai-agents: `GuardedAgent(name=..., tools=..., guard=guard)` in place of `Agent`."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    Tool,
)
from agents.lifecycle import AgentHooksBase
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from toolvitals.collect.state import new_id
from toolvitals.events import Usage
from toolvitals.formats.model import RawCall, Reply
from toolvitals.guard import Guard
from toolvitals.guard.adapters.relay import Plan, Relay
from toolvitals.text import to_json


@dataclass
class _Run:
    id: str
    relay: Relay
    tools: list[dict[str, Any]] = field(default_factory=list)


_runs: WeakKeyDictionary[RunContextWrapper[Any], dict[Guard, _Run]] = WeakKeyDictionary()


@dataclass
class GuardedAgent(Agent[Any]):
    """Its function tools are guarded, those of MCP servers too."""

    guard: Guard = field(default_factory=Guard)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hooks = _Hooks(self.hooks.own if isinstance(self.hooks, _Hooks) else self.hooks)

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools, run = await super().get_all_tools(run_context), _run(self, run_context)
        run.tools = [_definition(tool) for tool in tools if isinstance(tool, FunctionTool)]
        offered = iter(self.guard.offer(run.tools, run.id))
        return [
            _guarded(t, next(offered)["parameters"], run) if isinstance(t, FunctionTool) else t for t in tools
        ]


class _Hooks(AgentHooks[Any]):
    """Rewrites the model's turn before the runner reads it. The agent's own hooks are all still called."""

    def __init__(self, own: Any) -> None:
        self.own = own or AgentHooks()
        for name in vars(AgentHooksBase):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(self.own, name))

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse) -> None:
        await self.own.on_llm_end(context, agent, response)
        run = _run(agent, context)
        calls = [item for item in response.output if isinstance(item, ResponseFunctionToolCall)]
        handoffs = {_handoff_name(target) for target in agent.handoffs}
        sent = [call for call in calls if call.name not in handoffs]
        texts = [ItemHelpers.extract_last_text(item) or "" for item in response.output]
        reply = Reply(
            calls=[RawCall(_name(call), call.arguments, call.call_id) for call in sent],
            text="" if calls else "".join(texts),
            # The SDK drops the finish reason, so a missing brace is never taken for a server's slip.
            finish_reason="length" if sent and sent[-1].status == "incomplete" else "unknown",
            usage=Usage(input=response.usage.input_tokens, output=response.usage.output_tokens),
        )
        turn = await run.relay.aplan_turn(reply, run.tools, run.id)
        if not agent.guard.shadow and any(plan.changed for plans in turn for plan in plans):
            response.output[:] = _rewritten(response.output, sent, turn)


def _run(agent: GuardedAgent, context: RunContextWrapper[Any]) -> _Run:
    """Agents with one guard share a run across handoffs."""
    runs = _runs.setdefault(context, {})
    if agent.guard not in runs:
        runs[agent.guard] = _Run(Relay.run_id(new_id()), Relay(agent.guard))
    return runs[agent.guard]


def _guarded(tool: FunctionTool, schema: dict[str, Any], run: _Run) -> FunctionTool:
    async def invoke(context: Any, arguments: str) -> Any:
        raw = RawCall(tool.qualified_name, arguments, context.tool_call_id)
        plan = run.relay.take(raw, run.id)
        plan = plan or (await run.relay.aplan_turn(Reply([raw]), [_definition(tool)], run.id))[0][0]
        if plan.call is None and not run.relay.guard.shadow:
            return plan.feedback
        errors: list[Exception] = []

        # The SDK turns a tool's exception into fixed text, which would hide an outage.
        async def note_error(context: Any, error: Exception) -> Any:
            errors.append(error)
            return await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )

        watched = set_function_tool_failure_error_function(copy(tool), note_error)
        with run.relay.running(plan):
            result = await watched.on_invoke_tool(
                context, to_json(plan.arguments) if plan.call and plan.changed else arguments
            )
        text = run.relay.finish(plan, result, errors[0] if errors else None)
        return result if text is None else text

    guarded = copy(tool)
    guarded.params_json_schema, guarded.on_invoke_tool = schema, invoke
    return guarded


def _rewritten(output: list[Any], sent: list[ResponseFunctionToolCall], turn: list[list[Plan]]) -> list[Any]:
    if not sent:
        leaked = ResponseFunctionToolCall(type="function_call", name="", arguments="", call_id="")
        kept = [item for item in output if not isinstance(item, ResponseOutputMessage)]
        return kept + [_item(leaked, plan) for plans in turn for plan in plans]
    planned = {
        id(call): [_item(call, plan) for plan in plans] for call, plans in zip(sent, turn, strict=True)
    }
    return [new for item in output for new in planned.get(id(item), [item])]


def _item(call: ResponseFunctionToolCall, plan: Plan) -> ResponseFunctionToolCall:
    if not plan.changed:
        return call
    name = plan.name.removeprefix(f"{call.namespace}.") if call.namespace else plan.name
    update = {"name": name, "arguments": to_json(plan.arguments), "call_id": plan.id}
    fields = call.model_dump(exclude_unset=True, exclude=set() if plan.id == call.call_id else {"id"})
    return ResponseFunctionToolCall(**fields | update)


def _definition(tool: FunctionTool) -> dict[str, Any]:
    return {
        "name": tool.qualified_name,
        "description": tool.description,
        "parameters": tool.params_json_schema,
    }


def _name(call: ResponseFunctionToolCall) -> str:
    return f"{call.namespace}.{call.name}" if call.namespace and call.namespace != call.name else call.name


def _handoff_name(target: Any) -> str:
    return target.tool_name if isinstance(target, Handoff) else Handoff.default_tool_name(target)
