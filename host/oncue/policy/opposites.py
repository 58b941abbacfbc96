"""Labels that undo a request. To a sentence encoder they are its closest matches."""

import re

from oncue.spelling import plain_words

_UNDONE = re.compile(r"\b(?:dont |do not |never |un|dis)(\w{3,})")
_STARTS, _ENDS = {"add", "save", "start", "show"}, {"remove", "delete", "cancel", "stop", "hide"}
_TAPS = {"tap", "click", "press", "hit"}


def is_opposite(label: str, request: str) -> bool:
    """As "Don't allow" is for "allow", "Hide video" for "show video", and "Liked" for "like"."""
    said, asked = plain_words(label), plain_words(request)
    if not (said and asked):
        return False
    verbs = {said[0], asked[0]}
    if said[0] not in asked and verbs & _STARTS and verbs & _ENDS:
        return True
    verb = asked[-1] if asked[0] in _TAPS else asked[0]
    if said in ((f"{verb}d",), (f"{verb}ed",)) or (verb, said) == ("follow", ("following",)):
        return True
    (done, undone), (wanted, unwanted) = _done_and_undone(said), _done_and_undone(asked)
    return bool((undone - unwanted) & (wanted - done) or (unwanted - undone) & (done - wanted))


def _done_and_undone(words: tuple[str, ...]) -> tuple[set[str], set[str]]:
    text = " ".join(words)
    return {*_UNDONE.sub("", text).split()}, {*_UNDONE.findall(text)}
