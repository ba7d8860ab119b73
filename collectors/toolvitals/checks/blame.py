"""Whether a failure means that the tool is down, or only that it was asked the wrong thing."""

import re
from typing import Final

_CALLER_ERRORS: Final = frozenset(
    {"ValueError", "TypeError", "KeyError", "IndexError", "LookupError", "ValidationError", "ModelRetry"}
    | {"FileNotFoundError", "FileExistsError", "IsADirectoryError", "NotADirectoryError", "ZeroDivisionError"}
    | {"NotFoundError", "BadRequestError", "UnprocessableEntityError", "ConflictError", "StopIteration"}
)
_CALLER_NAMES = re.compile(r"NotFound|NoSuch|DoesNotExist|AlreadyExists|IntegrityError|Invalid(?!Resp|State)")
_QUOTED = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|“[^”]*”""")
_OUTAGE_ERRORS = re.compile(r"Timeout|Connect|Unavailable|RateLimit|ServerError|BrokenPipe")
_OUTAGE = re.compile(
    r"timed? ?out(?! must)|"
    r"(?:service|server|backend|upstream|temporarily) (?:is )?(?:unavailable|down)"
    r"|connection (?:\w+ )?(?:refused|reset|closed|error|failed)"
    r"|(?:not|n't|to) (?:connect|reach|resolve host)\b|unreachable|overloaded"
    r"|rate.?limit|too many requests|internal (?:server )?error|bad gateway|try again later|unknown error"
    r"|(?:http|status|code|error)\W{1,4}(?:5\d\d|429|408)\b"
    r"|超时|服务不可用|连接失败|无法连接|繁忙|限流|内部错误|未知错误",
    re.IGNORECASE,
)
_BAD_REQUEST = re.compile(
    r"not found|no such|not exist|n't exist|no \w+(?: \w+)? found"
    r"|invalid|not valid|not a valid|unknown|validation|out of range|not supported|unsupported"
    r"|must |should be|required|missing|expected|already|not enough|insufficient|not allowed|can(?:no|')t "
    r"|no available|not available (?:on|for|in)|needs? to|not (?:authenticated|logged in|defined|registered)"
    r"|exists|not an? |too many"
    r"|does not|bad request|unexpected keyword|^(?:error: )?(?:Value|Type|Key|Index)Error"
    r"|(?:http|status|code|error)\W{1,4}(?:400|404|409|422)\b|\b(?:400|404|409|422) client error"
    r"|不存在|未找到|找不到|无效|参数|不合法|格式|不足|必须|缺少|已存在|不能",
    re.IGNORECASE,
)


def is_outage(error_type: str, text: str) -> bool:
    """Judged by the exception's class name and the error's text. What cannot be placed counts as an outage.

    >>> is_outage("RuntimeError", "boom"), is_outage("", "Error: user not found"), is_outage("ValueError", "")
    (True, False, False)
    """
    text = text[:500]
    blames_caller = error_type in _CALLER_ERRORS or _CALLER_NAMES.search(error_type)
    # What such an error quotes is the model's own argument: KeyError('timeout') is no time-out.
    if _OUTAGE_ERRORS.search(error_type) or _OUTAGE.search(_QUOTED.sub("", text) if blames_caller else text):
        return True
    return not blames_caller and not _BAD_REQUEST.search(text)
