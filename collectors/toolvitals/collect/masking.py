"""Masking secrets and personal data in text."""

import re

_SECRET_NAME = (
    r"(?:password|passwd|passphrase|pwd|secret|authorization|credentials?|cookie|cvv|cvc"
    r"|(?:api|access|secret|private)[_\-]?key|(?<![a-z])token|(?:access|auth|refresh|session|api)token|密码|密钥)"
)
# The name must end in the secret word: `max_tokens` and `token_count` hold no secret.
_NAMED_SECRET = re.compile(
    rf"""({_SECRET_NAME}\\?["']?\s*[:=：]\s*)"""
    r"""(?:(\\")(?:(?!\\").)*|(")(?:[^"\\]|\\.)*|(')[^']*|(?:Bearer |Basic )?[^\s"'\\,&;{}\[\]]+)""",
    re.IGNORECASE,
)
_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:[sr]k[-_][\w\-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[a-z]-[\w\-]{10,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w\-]{30,}|hf_\w{20,}|whsec_[\w+/=]{16,}|eyJ[\w\-]{8,}\.[\w\-]{8,}\.[\w\-]*"
    r"|Bearer [\w.~+/=\-]{12,})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*|(?<=://)[^\s/:@\"]+:[^\s/@\"]+(?=@)",
    re.ASCII,
)
_EMAIL = re.compile(r"[\w.+%\-]{1,64}@[\w\-]+(?:\.[\w\-]+)*\.[A-Za-z]{2,}", re.ASCII)
_CARD = re.compile(r"(?<![\w.\-])[2-6]\d{3}(?:[ \-]?\d){9,15}(?![\w\-])", re.ASCII)
_PHONE = re.compile(
    r"(?<![\w.\-+])(?:\+\d(?:[ .\-()]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[ .\-])\d{3}[ .\-]\d{4}"
    r"|1[3-9]\d[ \-]?\d{4}[ \-]?\d{4})(?![\w\-])",
    re.ASCII,
)


def mask(text: str) -> str:
    """
    >>> mask('{"to": "li@example.com", "api_key": "abc", "max_tokens": 5}')
    '{"to": "[email]", "api_key": "[secret]", "max_tokens": 5}'
    """
    text = _NAMED_SECRET.sub(r"\1\2\3\4[secret]", _KEY.sub("[secret]", text))
    if "@" in text:
        text = _EMAIL.sub("[email]", text)
    return _PHONE.sub("[phone]", _CARD.sub(_mask_card, text))


def _mask_card(match: re.Match[str]) -> str:
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return "[card]" if luhn % 10 == 0 else match[0]
