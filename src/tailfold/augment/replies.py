"""Finding the post inside an LLM's reply."""

import re
from html import unescape

_REASONING = re.compile(r"^.*(?:</(?:think|thinking|reasoning)>|\[/THINK\])", re.DOTALL)
UNFINISHED_REASONING = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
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


def unwrapped(reply: str, source: str) -> str:
    """Without reasoning, preamble, afterword or quotes, unless the source post has the like."""
    text = _REASONING.sub("", reply).strip()
    if not UNFINISHED_REASONING.search(text) and (tagged := _TAGGED.search(text)):
        text = (tagged[1] or tagged[2] or "").strip()
    if not _PREAMBLE.match(source):
        text = _PREAMBLE.sub("", _PREAMBLE.sub("", text))
    if not re.search("[:：]", source):
        text = _ANNOUNCEMENT.sub("", text)
    text = _AFTERWORD.sub("", text).replace("</post>", "").strip()
    if (quoted := _QUOTED.match(text)) and not _QUOTED.match(source):
        text = quoted[1] or quoted[2] or ""
    return unescape(text)


def is_refusal(text: str, source: str) -> bool:
    return bool(_REFUSAL.search(text)) and not _REFUSAL.search(source)
