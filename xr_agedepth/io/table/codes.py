"""The codes for missing values that the notes above a table declare."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from xr_agedepth.io.table.headers import tidy

# A line that does nothing but list codes, which can then be anything: "Missing values: -1, x".
_LIST = re.compile(
    r"\W*(?:missing[ _]?(?:values?|data)?|no[ _]?data|fill[ _]?values?)(?:[ _](?:code|value))?"
    r"(?: (?:is|are|as|coded|marked|denoted|by))*[\s:=,;]+(.+)",
    re.I,
)
_MEANING = (
    r"(?:missing|\bno[ _-]?(?:data|values?|measurements?|samples?)|\bfill[ _]?values?|\bgaps?\b|"
    r"\bnot (?:measured|analy[sz]ed|available|determined|sampled)|\bunmeasured|\bdummy|\blost\b|"
    r"\b(?:nan|n/a|null)\b|\b(?:bad|invalid|absent) (?:data|values?))"
)
# "Number of missing values: 0" declares nothing.
_TALLY = re.compile(rf"\b(?:number|no\.?|count|share|percent(?:age)?) of {_MEANING}", re.I)
_NUMBER = r"(?<![\w.-])({})(?![\w-]|[.,]\d)"
# Nines of this kind are nothing but a code, wherever they stand in the sentence.
_SURE = re.compile(
    _NUMBER.format(r"-9{3,}(?:[.,]\d+)?|-99?[.,]99+|-99[.,]9|9{4,}(?:[.,][09]+)?|999[.,]99+")
)
# These could be a depth or a sample's number, so the words must tie them to the meaning.
_LIKELY = _NUMBER.format(r"-\d+(?:[.,]\d+)?(?:e\+?\d+)?|9[.,]9+|99+(?:[.,][09]+)?|0(?:[.,]0+)?")
_LINK = (
    r"(?:=|\b(?:as|by|with|to|for|means?|signify|(?:indicat|denot|signifi)es?|"
    r"(?:represent|mark|flag)s?))"
)
_FILLER = (
    r"(?:[\s_\"'():]|\b(?:an?|the|that|of|is|are|was|were|values?|data|points?|codes?|stands?|"
    r"used|set|given|shown|coded|marked|filled|flagged|denoted|indicated|represented|replaced|"
    r"reported|entered|listed)\b){0,24}"
)
_ANY = _NUMBER.format(r"-?\d+(?:[.,]\d+)?(?:e\+?\d+)?")
_TIED = (
    re.compile(rf"^[^\w-]*{_ANY}\s*=\s*{_MEANING}", re.I),
    re.compile(rf"{_LIKELY}{_FILLER}{_LINK}{_FILLER}{_MEANING}", re.I),
    re.compile(rf"^[^\w-]*{_LIKELY}\s*(?:[:–-]|is)?\s*{_MEANING}", re.I),
    re.compile(rf"{_MEANING}{_FILLER}(?:{_LINK}|:){_FILLER}{_LIKELY}(?! ?(?:[cm]?m|to)\b)", re.I),
)


def declared_missing(rows: Iterable[Sequence[Any]]) -> list[str]:
    """The codes on lines such as ``Missing values: -999`` or ``999999 = no data``."""
    lines = [" ".join(tidy(cell) for cell in row).strip().replace("−", "-") for row in rows]
    codes = []
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if re.search(_MEANING, line, re.I) and not _TALLY.search(line):
            codes += _listed(line) + [code for form in _TIED for code in form.findall(line)]
            # A sentence can run over the end of a line.
            codes += _SURE.findall(f"{before} {line} {after}")
    return codes


def _listed(line: str) -> list[str]:
    # A number with a unit says where the gap is: "missing section at 99 cm".
    match = _LIST.fullmatch(re.sub(r"(?:[\d.]+ ?(?:-|to|and) ?)?[\d.]+ ?[cm]?m\b", "", line))
    parts = re.split(r",? |;|,(?=-)", match[1]) if match else []
    codes = [code.strip("\"'(),;.") for code in parts]
    # In a sentence, only what looks like a code is one: 5 in "in 5 samples" is not.
    return [code for code in codes if len(codes) == 1 or re.match(r"-|99|\D", code)]
