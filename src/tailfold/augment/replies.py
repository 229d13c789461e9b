"""Finding the post inside an LLM's reply."""

import re
from html import unescape

REFUSED, TOO_LONG, FAILED = "content_filter", "context_length", "error"
# The providers' names for each finish_reason. Any other counts as a normal end.
_REASONS = {
    REFUSED: "content_filter.*|safety|prohibited_content|blocklist|recitation|spii|refusal"
    "|sensitive|guardrail_intervened",
    FAILED: "error|abort|network_error|insufficient_system_resource",
    "length": "length|model_length|max_tokens",
}
# The prompts ask for these tags. Reasoning may mention them, so the last pair counts.
_ANSWER = re.compile(r".*<answer>(.*?)</answer>", re.DOTALL | re.IGNORECASE)
# For replies without them: up to a closing tag, or to the final channel of gpt-oss.
_REASONING = re.compile(
    r"^.*(?:</(?:think|thinking|reasoning)>|\[/THINK\]|final<\|message\|>|assistantfinal)"
    r"|<\|(?:return|end)\|>\s*\Z",
    re.DOTALL,
)
UNFINISHED = re.compile(r"<(?:think|thinking|reasoning|answer)>|\[THINK\]|<\|channel\|>")
# Nothing marks where this kind ends, so such a reply is dropped rather than trimmed.
_BARE_REASONING = re.compile(r"\W*(?i:(?:thinking|thought) process\W*:)|analysis[A-Z]")
_TAGGED = re.compile(r"<post>(.*?)(?:</post>|\Z)|```\w*\n(.*?)```", re.DOTALL)
_PREAMBLE = re.compile(
    r"""\A(?:
        (?:sure|certainly|of\ course|okay)[!.]\s*\n
      | (?:\w+[ \w]{0,10}[,.!]\s+)?here(?:['’]s|\ is)\b[^\n:]{0,80}
        \b(?:version|variation|rewrite|rewritten|paraphrase|translat\w+|post|text)\b[^\n:]{0,80}:
      | [*\#\ ]*(?:new\ version|(?:rewritten|translated)(?:\ \w+)?|rewrite|paraphrase|translation)
        \**:\**
    )\s*""",
    re.IGNORECASE | re.VERBOSE,
)
# In any language: a first line that ends in a colon.
_ANNOUNCEMENT = re.compile(r"\A[^\n]{1,160}[:：]\**[ \t]*\n\s*(?=\S)")
_AFTERWORD = re.compile(r"\n\s*[(*]*(?:note|disclaimer|explanation)\**:.*\Z", re.I | re.DOTALL)
_QUOTED = re.compile(r'\A(?:"([^"]*)"|“([^“”]*)”)\Z')
_REFUSAL = re.compile(
    r"\bI(?: can(?:not|['’]t)| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to) "
    r"(?:help(?! but| \w+ing\b)|assist|comply|fulfil|rewrite|paraphrase|translate|write|create"
    r"|generate|produce|provide|do that)|\bas an AI\b|\bI must decline\b"
    r"|\bno puedo (?:ayudar|cumplir|reescribir)|\bje ne peux pas (?:vous |t['’])aider"
    r"|\bich kann (?:dir |ihnen )?(?:dabei|damit) nicht helfen|\bnon posso aiutar"
    r"|\bnie mogę (?:w tym )?pomóc|\bне могу (?:с этим )?помочь|\byardımcı olamam"
    r"|لا (?:يمكنني|أستطيع) (?:ال)?مساعد|我(?:无法|不能)(?:帮助|协助|满足|提供|生成)",
    re.IGNORECASE,
)


def standard_reason(finish_reason: str | None) -> str | None:
    for standard, names in _REASONS.items():
        if isinstance(finish_reason, str) and re.fullmatch(names, finish_reason, re.IGNORECASE):
            return standard
    return finish_reason


def unwrapped(reply: str, source: str) -> str:
    """The post that the reply marks, or else the reply without what surrounds the post."""
    text = _REASONING.sub("", reply).strip()
    if (answer := _ANSWER.match(text)) and not UNFINISHED.search(_outside(answer)):
        text = re.sub("</?post>", "", answer[1]).strip()
    elif not UNFINISHED.search(text) and not is_reasoning(text, source):
        text = _trimmed(text, source)
    if (quoted := _QUOTED.match(text)) and not _QUOTED.match(source):
        text = quoted[1] or quoted[2] or ""
    return unescape(text)


def _outside(answer: re.Match[str]) -> str:
    """What could show that these tags were only part of unfinished reasoning."""
    before = answer.string[: answer.start(1)].replace("<answer>", "")
    return before + answer.string[answer.end() :]


def _trimmed(text: str, source: str) -> str:
    """Without preamble or afterword, unless the source post has the like."""
    if tagged := _TAGGED.search(text):
        text = (tagged[1] or tagged[2] or "").strip()
    if not _PREAMBLE.match(source):
        text = _PREAMBLE.sub("", _PREAMBLE.sub("", text))
    if not re.search("[:：]", source):
        text = _ANNOUNCEMENT.sub("", text)
    return _AFTERWORD.sub("", text).replace("</post>", "").strip()


def is_reasoning(text: str, source: str) -> bool:
    return bool(_BARE_REASONING.match(text)) and not _BARE_REASONING.match(source)


def is_refusal(text: str, source: str) -> bool:
    return bool(_REFUSAL.search(text)) and not _REFUSAL.search(source)
