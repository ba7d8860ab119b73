"""From raw turns, calls and results to events. Every route in goes through here, so all judge alike."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Required, TypedDict

from toolvitals.checks.call import CheckedCall, check_call
from toolvitals.checks.failure_text import text_of
from toolvitals.checks.leaks import find_leaked_calls
from toolvitals.checks.result import check_result
from toolvitals.checks.shapes import shapes_of
from toolvitals.checks.toolset import Tool, Toolset
from toolvitals.collect.drafts import draft_call, draft_outcome
from toolvitals.collect.privacy import Privacy
from toolvitals.digests import digest_text, digest_value
from toolvitals.events import CallEvent, GuardRecord, Outcome, PromptSize, ResultEvent, ToolsEvent, TurnEvent
from toolvitals.findings import LEAKED_CALL, REFUSAL, WRONG_TOOL, Finding
from toolvitals.formats.model import UNKNOWN, RawCall, RawResult, Reply
from toolvitals.text import bare_name, clean, to_json


class Context(TypedDict, total=False):
    """Where a turn or call belongs; see `SlicedEvent`. Values must be within the events' bounds."""

    agent: str
    environment: str
    time: float | None
    run: Required[str]
    turn: str
    after_user: bool
    model: str
    provider: str
    fingerprint: str
    prompt_version: str
    release: str
    variant: str
    task: str
    policy_applied: tuple[str, ...]
    policy_held_out: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Judge:
    privacy: Privacy = field(default_factory=Privacy)
    polling_tools: Collection[str] = ()

    def tools(self, toolset: Toolset, context: Context) -> ToolsEvent:
        return ToolsEvent(
            agent=context.get("agent", "default"),
            environment=context.get("environment", "default"),
            time=context.get("time"),
            toolset=toolset.digest,
            tools=tuple(map(self.privacy.definition, toolset.definitions)),
        )

    def turn(
        self,
        reply: Reply,
        toolset: Toolset | None,
        context: Context,
        *,
        tool_required: bool = False,
        expected_tools: Collection[str] | None = None,
        prompt: PromptSize | None = None,
        latency_ms: float | None = None,
    ) -> tuple[TurnEvent, list[CallEvent]]:
        """Judge a model's reply and its calls. `expected_tools` must be exhaustive."""
        context = context.copy()
        if reply.model:
            context["model"] = clean(reply.model, 200)
        if reply.provider:
            context["provider"] = clean(reply.provider, 200)
        if reply.fingerprint:
            context["fingerprint"] = clean(reply.fingerprint, 200)
        findings = _turn_findings(reply, toolset, tool_required)
        fields = {
            **context,
            "toolset": toolset.digest if toolset else "",
            "tools_offered": len(toolset.tools) if toolset and toolset.complete else None,
            "findings": self.privacy.findings(findings) if findings else (),
            "finish_reason": clean(reply.finish_reason, 100),
            "usage": reply.usage,
            "prompt": prompt,
            "latency_ms": latency_ms,
            "builtin_calls": reply.builtin_calls,
        }
        # The same validation as TurnEvent(**fields), without copying the fields twice more.
        turn: TurnEvent = TurnEvent.__pydantic_validator__.validate_python(fields)
        last = len(reply.calls) - 1
        calls = [
            self.call(
                call,
                toolset,
                context,
                position=position,
                finish_reason=reply.finish_reason if position == last else None,
                expected_tools=expected_tools,
            )
            for position, call in enumerate(reply.calls)
        ]
        return turn, calls

    def call(
        self,
        call: RawCall,
        toolset: Toolset | None,
        context: Context,
        *,
        position: int = 0,
        finish_reason: str | None = None,
        expected_tools: Collection[str] | None = None,
        result: Outcome | None = None,
        guard: GuardRecord | None = None,
        checked: CheckedCall | None = None,
        draft: bool = False,
    ) -> CallEvent:
        """Judge one call. Pass `checked` where `check_call` has already run; for `draft`, see `drafts`."""
        checked = checked or check_call(call, toolset, finish_reason)
        findings = checked.findings
        if expected_tools is not None and call.name not in expected_tools:
            findings = [*findings, wrong_tool(expected_tools)]
        raw = call.arguments
        text = raw if isinstance(raw, str) else "" if raw is UNKNOWN else to_json(raw)
        if checked.arguments is not None:
            digest, shapes = digest_value(checked.arguments), shapes_of(checked.arguments)
        else:
            digest, shapes = text and digest_text(text), {}
        known = toolset is not None and call.name in toolset.tools
        fields = {
            **context,
            "toolset": toolset.digest if toolset else "",
            "tools_offered": len(toolset.tools) if toolset and toolset.complete else None,
            "findings": self.privacy.findings(findings) if findings else (),
            "position": position,
            "tool": clean(call.name, 200) if known else self.privacy.text(bare_name(call.name), 200),
            "call_id": clean(call.id, 200),
            "arguments": self.privacy.arguments(text),
            "clipped": len(text) > self.privacy.max_arguments,
            "arguments_digest": digest,
            "shapes": shapes,
            "name_checked": checked.name_checked,
            "arguments_checked": checked.arguments_checked,
            "labelled": expected_tools is not None,
            "programmatic": call.programmatic,
            "polling": call.name in self.polling_tools,
            "guard": guard,
            "result": result,
        }
        if draft:
            return draft_call(**fields)
        event: CallEvent = CallEvent.__pydantic_validator__.validate_python(fields)
        return event

    def outcome(
        self,
        result: RawResult,
        tool: Tool | None = None,
        latency_ms: float | None = None,
        draft: bool = False,
    ) -> Outcome:
        build = draft_outcome if draft else Outcome
        findings = check_result(result, tool)
        masked = self.privacy.findings(findings) if findings else ()
        if result.content is UNKNOWN:
            return build(findings=masked, latency_ms=latency_ms)
        text = text_of(result.content)
        content = self.privacy.result(text)
        return build(
            findings=masked,
            digest=digest_text(text),
            size=min(len(text), 2**31 - 1),
            latency_ms=latency_ms,
            content=content,
            clipped=bool(content) and len(text) > self.privacy.max_result,
        )


def result_of(call: CallEvent, outcome: Outcome, time: float) -> ResultEvent:
    """The result of a call whose own event has already gone."""
    return ResultEvent(
        agent=call.agent,
        environment=call.environment,
        time=time,
        run=call.run,
        turn=call.turn,
        position=call.position,
        call_id=call.call_id,
        result=outcome,
    )


def wrong_tool(expected: Collection[str]) -> Finding:
    right = ", ".join(sorted(set(expected))[:10]) or "no tool"
    return Finding(kind=WRONG_TOOL, message=clean(f"the label expects {right}", 300))


def _turn_findings(reply: Reply, toolset: Toolset | None, tool_required: bool) -> list[Finding]:
    findings = []
    if reply.text and not reply.calls:
        offered = toolset.tools if toolset else None
        for leak in find_leaked_calls(reply.text, offered):
            name = leak.name if offered and leak.name in offered else "a tool"
            message = clean(f"a call to {name} was written into the reply's text", 300)
            findings.append(Finding(kind=LEAKED_CALL, message=message))
    if reply.refusal is not None:
        findings.append(Finding(kind=REFUSAL, keyword="provider", message="the model refused"))
    elif tool_required and not reply.calls and not reply.builtin_calls:
        findings.append(Finding(kind=REFUSAL, keyword="no_call", message="a call was required and none came"))
    return findings
