"""The answer in a reply of plain sentences, with no box and no `Answer:`."""

import re

from evothought.answers.short.asked import Asked
from evothought.answers.short.hedges import REFUSES, RETRACTS, is_hedged
from evothought.answers.short.languages import THEREFORE, whole
from evothought.answers.short.sentences import asserted, opening_verdict, options_in
from evothought.answers.short.stated_numbers import has_number

# A short reply, not counting its courtesies.
_SHORT_CHARS = 400
_SHORT_SENTENCES = 4
_WINDOW = 2 * _SHORT_CHARS  # Of any other reply, only this much at each end is read.

_BREAK = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<![ap]\.m\.)\s+|(?<=[.!?]\*\*)\s+|(?<=[。！？])|\s*\n\s*")
_COURTESY = re.compile(
    r"(?:Sure|Certainly|Of course|Okay|OK)(?:[.!]|, I can help.*)$|I see the image|(?:I h|H)ope (?:this|that)"
    r"|(?:Please l|L)et me know|Feel free|Is there anything|Do you (?:have|want)|Would you like"
)
_CONCLUDES = re.compile(rf"\**(?:{THEREFORE})[,，、]? ?|(?=The correct \w+ is)", re.IGNORECASE)
_DANGLING = whole("and or the an? of to which that is are so then with")
_UNFINISHED = re.compile(rf"(?:[,:;=(…]|\.\.|{_DANGLING})$")
_UNSPACED = re.compile("[ぁ-鿿]{7}")  # A clause of Chinese or Japanese.


def concluded(text: str, asked: Asked) -> str | None:
    """What a last sentence such as `Therefore, Sam has 12 apples.` states, in a reply of any length."""
    last = "".join(_sentences(text[-_WINDOW:])[-1:])
    last = re.sub(r".*, (?=so,? (?:yes|no)\.$)", "", last)
    if not last.rstrip("*").endswith((".", "。")) or not (lead := _CONCLUDES.match(last)):
        return None
    return opening_verdict(last[lead.end() :], asked) or asserted(last[lead.end() :], asked)


def plainly_said(text: str, asked: Asked) -> str | None:
    """What a short reply says. A longer one must open with a yes or a no, or set its answer in bold."""
    sentences = _sentences(text[:_WINDOW])
    if not sentences or _UNFINISHED.search(text[-20:]) or RETRACTS.search(text):
        return None
    if verdict := opening_verdict("\n".join(sentences), asked):
        return verdict
    if any(map(REFUSES.search, sentences[:_SHORT_SENTENCES])):
        return None
    short = len(text) <= _WINDOW and len(sentences) <= _SHORT_SENTENCES
    if short and len("".join(sentences)) <= _SHORT_CHARS and (answer := _in_short(sentences, asked)):
        return answer
    return _only({_in_bold(each, asked) for each in (sentences[0], *_sentences(text[-_WINDOW:])[-1:])})


def _in_short(sentences: list[str], asked: Asked) -> str | None:
    """A first or last sentence that takes up the question's words, or else the only thing stated."""
    answers = {sentence: asserted(sentence, asked) for sentence in sentences}
    first, last = sentences[0], sentences[-1]
    echoed = _only({answers[sentence] for sentence in (first, last) if asked.share_in(sentence) > 0.5})
    # A later sentence with another number may be the end of the working.
    if echoed and answers[last] in (None, echoed) and not (answers[last] is None and "=" in last):
        return echoed
    for other in (sentence for sentence, answer in answers.items() if not answer):
        if has_number(other, asked) or is_hedged(other, asked) or options_in(other, asked):
            return None
    midway = any(map(_CONCLUDES.match, sentences[:-1])) or not (answers[first] or answers[last])
    return None if midway else _only(set(answers.values()))


def _in_bold(sentence: str, asked: Asked) -> str | None:
    """The answer of a sentence in which it alone is bold."""
    bold = re.findall(r"\*\*(.+?)\*\*", sentence)
    answer = asserted(sentence, asked) if len(bold) == 1 and len(bold[0]) < len(sentence) / 2 else None
    return answer if answer and answer in bold[0] else None


def _only(answers: set[str | None]) -> str | None:
    answers.discard(None)
    return answers.pop() if len(answers) == 1 else None


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _BREAK.split(text) if sentence and not _COURTESY.match(sentence)]


def is_sentence(answer: str | None) -> bool:
    """Whether it is writing, and not a name, a title, a formula or a list of words."""
    words = (answer := answer or "").split()
    if _UNSPACED.search(answer):
        return len(answer) > 12 and any(mark in answer for mark in "，。！？")
    return sum(word.isalpha() and word.islower() for word in words) >= 7 and words[0].istitle()
