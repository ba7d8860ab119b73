"""Recognising a result that plainly reports a failure, though nothing flags it.

Only the opening of a text and the top level of an object count: a page that mentions errors is no failure.
"""

import re
from typing import Any, Final

from toolvitals.checks.arguments import parse_json
from toolvitals.text import to_json

# A report of a failure is short. A longer document is data, and not worth parsing.
_MAX_JSON: Final = 20_000
_ERROR_WORD = (
    r"error|erreur|fehler|errore|erro|ошибка|exception|fatal|failure|échec|错误|錯誤|异常|異常|エラー|오류"
)
_OPENING = re.compile(
    rf"""[\s\[<(*#❌⚠️【]*(?:tool[ _]|tool_use_|mcp\ |api\ |http\ |internal\ (?:server\ )?)?(?:
        (?:{_ERROR_WORD})(?:\ code:?)?(?:\ ?-?\d+)?\s*(?:[:：!！\]>】]|-\s|\.?$)
            (?!\s*(?:(?:none|null|false|no|0|无|無|なし)\s*(?:[.,;。，\n]|$)))
      | (?-i:(?:\w+\.)*[A-Z]\w*(?:Error|Exception))(?::|\(|$)
      | error\ (?:during|while|when|in\ |occurred|executing|calling|running|invoking|fetching|processing)
      | traceback\ \(most\ recent
      | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
      | (?:failed|unable)\ to\ | could\ not\ | failed\s*(?:[:!]|\.?$)
      | (?:request|query|call|operation|command|connection|execution|authentication|validation)
            \ (?:failed|timed\ out|refused)
      | (?:permission|access)\ denied | rate\ limit\ exceeded
      | (?:http(?:/[\d.]+)?\ )?[45]\d\d:?\ (?:bad\ |unauthorized|forbidden|not\ found|too\ many|internal
            |service\ unavailable|gateway|client\ error|server\ error)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# These languages put the verdict last: a short first clause that ends in "failed", unless it is negated.
_CJK_VERDICT = re.compile(
    r"[\s\[【❌]*(?:抱歉[，,]|对不起[，,])?(?P<subject>[^\n，。,:：;；!！\"{]{0,24}?)"
    r"(?:失败|失敗|出错|出錯|错误|錯誤|异常|異常|超时|超時|被拒绝|权限不足|不可用"
    r"|エラーが発生|실패|오류가 발생)(?:了|しました|했습니다)?"
    r"\s*(?:$|[\n，。,.;；!！(（\]】]|[:：](?!\s*(?:(?:0|无|無|否)\s*[个次条项件]?\s*(?:$|[\n，。,;；]))))"
    r"|\s*(?:抱歉[，,])?(?:无法|無法|未能)"
)
_NEGATED = re.compile(r"(?:[无無没沒未不零]|(?<!\d)0 ?[个次条项件])[^无無没沒]{0,5}$")
_FAILED_STATUS: Final = frozenset({"error", "failed", "failure", "fail", "失败", "错误", "失敗", "錯誤"})
_NO_ERROR: Final = frozenset(
    {"none", "null", "false", "no", "0", "ok", "success", "no error", "no errors", "n/a"}
    | {"无", "無", "无错误", "没有错误", "成功", "なし"}
)
_ERROR_KEYS: Final = ("error", "errors", "Error", "error_message", "errorMessage", "errcode", "错误")
_SUCCESS_KEYS: Final = ("success", "ok", "succeeded", "成功")
_STATUS_KEYS: Final = ("status", "result", "状态")
_MESSAGE_KEYS: Final = ("message", "msg", "消息")
_TELLING = re.compile("rror|errcode|fail|FAIL|Fail|ERROR|false|tatus_?[cC]ode|失|错|錯|异常|超时|\\\\u")


def text_of(content: Any) -> str:
    """A result as text, with content blocks joined."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content) if _is_text_blocks(content) else to_json(content)


def reported_failure(content: Any) -> str | None:
    """The text that reports a failure, if the result does.

    >>> reported_failure("查询失败"), reported_failure("无错误"), reported_failure("3 error logs archived")
    ('查询失败', None, None)
    """
    if isinstance(content, dict):
        return to_json(content) if _object_failed(content) else None
    if not isinstance(content, str):
        if not _is_text_blocks(content):
            return None
        content = text_of(content)
    opening = content[:300].lstrip()
    if not opening.startswith(("{", '"')):
        return content if _text_failed(opening) else None
    if len(content) > _MAX_JSON or (opening[0] == "{" and not _TELLING.search(content)):
        return None
    try:
        value = parse_json(content)
    except ValueError:
        return content if opening.startswith(("{'error': '", "{'error': \"", "{'error': {")) else None
    failed = _object_failed(value) if isinstance(value, dict) else _text_failed(value[:300])
    return content if failed else None


def _is_text_blocks(content: Any) -> bool:
    return (
        isinstance(content, list)
        and bool(content)
        and all(
            isinstance(block, dict) and isinstance(block.get("text"), str) and block.keys() <= _BLOCK_KEYS
            for block in content
        )
    )


_BLOCK_KEYS: Final = frozenset({"type", "text", "annotations", "cache_control", "citations", "_meta", "id"})


def _text_failed(text: str) -> bool:
    if _OPENING.match(text):
        return True
    verdict = None if text.isascii() else _CJK_VERDICT.match(text)
    return verdict is not None and not _NEGATED.search(verdict["subject"] or "")


def _object_failed(value: dict[Any, Any]) -> bool:
    for key, item in value.items():
        if key in _ERROR_KEYS:
            failed = _names_an_error(key, item)
        elif key in _SUCCESS_KEYS:
            failed = item is False
        elif key in _STATUS_KEYS:
            failed = isinstance(item, str) and item.lower() in _FAILED_STATUS
        elif key in ("status_code", "statusCode"):
            failed = isinstance(item, int) and 400 <= item < 600
        elif key in _MESSAGE_KEYS:
            # In a larger record the message is its content, such as a log line or a chat message.
            failed = (
                len(value) <= 3 and "id" not in value and isinstance(item, str) and _text_failed(item[:300])
            )
        else:
            failed = key in ("is_error", "isError") and item is True
        if failed:
            return True
    return False


def _names_an_error(key: str, item: Any) -> bool:
    if isinstance(item, str):
        return bool(item.strip()) and item.strip().lower() not in _NO_ERROR
    if isinstance(item, dict):
        return any(item.values()) and item.get("code") != 0
    # A number under "error" or "errors" is a measurement or a count.
    return bool(item) and (isinstance(item, bool | list) or key == "errcode")
