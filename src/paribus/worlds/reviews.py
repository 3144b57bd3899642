"""A small language of reviews and unrelated stories, in which the right label is known.

One adjective decides a review's sentiment. Some adjectives are two-faced: `unpredictable` praises
a film and damns a car. A review that does not name its subject can then be read only in the light
of the reviews before it, which is what makes examples worth having here.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

SENTIMENT_TEMPLATE = "Review: {input}\nSentiment: {label}"
RATING_TEMPLATE = "Review: {input}\nRating: {label}"

# Each pair is (negative, positive).
CLASSES = ("negative", "positive")
LABEL_PAIRS = (CLASSES, ("awful", "great"), ("bad", "good"))
PLAIN = (
    ("dull", "dreadful", "clumsy", "shoddy", "tiresome", "lousy"),
    ("superb", "lovely", "brilliant", "charming", "splendid", "delightful"),
)
TWO_FACED_IN_FILMS = (
    ("predictable", "quiet", "safe", "uneventful"),
    ("unpredictable", "surprising", "explosive", "terrifying"),
)

_PARTS = {
    "film": ("plot", "script", "cast", "ending", "sequel", "finale"),
    "car": ("engine", "steering", "gearbox", "clutch", "ride", "handling"),
}
_OPENERS = ("", "honestly", "overall", "frankly")
_VAGUE_SUBJECTS = ("it", "this one", "the thing")
_VERBS = ("was", "felt", "seemed")
_ADVERBS = ("", "very", "really", "rather")

_PEOPLE = ("miller", "sailor", "shepherd", "widow", "pedlar", "smith")
_DEEDS = ("carried", "sold", "weighed", "hid", "found")
_GOODS = ("copper", "wheat", "wool", "salt")
_PLACES = ("market", "harbour", "mill", "bridge", "barn")

_PER_DOCUMENT = 6
_STORY_SHARE = 0.1
_UNLABELLED_SHARE = 0.1
_SWAPPED_SHARE_OF_REMAPPED = 0.6


class Review(NamedTuple):
    text: str
    label: str


def film_reviews(count: int, seed: int, *, always_named: bool = False) -> list[Review]:
    """Distinct reviews of films, half of each class. With `always_named`, none is vague."""
    chance = random.Random(f"films {seed} {always_named}")
    reviews: dict[Review, None] = {}
    while len(reviews) < count:
        positive = len(reviews) % 2
        named = always_named or chance.random() < 0.4
        reviews[Review(_review(chance, "film", positive, named), CLASSES[positive])] = None
    return list(reviews)


def story_sentences(count: int, seed: int) -> list[str]:
    """Sentences that are no review of anything."""
    chance = random.Random(f"stories {seed}")
    return [_story_sentence(chance) for _ in range(count)]


def documents(remapped: float, seed: int) -> Iterator[str]:
    """Endless training text: stories, and pages of labelled reviews on one subject.

    On a share `remapped` of those pages the label words are swapped, or are goods from the
    stories, so that only the page's earlier reviews tell which label comes next.
    """
    chance = random.Random(f"documents {seed}")
    while True:
        if chance.random() < _STORY_SHARE:
            yield "\n".join(_story_sentence(chance) for _ in range(_PER_DOCUMENT))
        else:
            yield _page(chance, _label_words(chance, remapped))


def _label_words(chance: random.Random, remapped: float) -> tuple[str, ...]:
    pair = chance.choice(LABEL_PAIRS)
    if chance.random() >= remapped:
        return pair
    swapped = chance.random() < _SWAPPED_SHARE_OF_REMAPPED
    return pair[::-1] if swapped else tuple(chance.sample(_GOODS, 2))


def _page(chance: random.Random, words: tuple[str, ...]) -> str:
    subject = chance.choice(tuple(_PARTS))
    template = chance.choice((SENTIMENT_TEMPLATE, RATING_TEMPLATE))
    entries = []
    for _ in range(_PER_DOCUMENT):
        positive = chance.randrange(2)
        text = _review(chance, subject, positive, named=chance.random() < 0.6)
        entry = template.format(input=text, label=words[positive])
        entries.append(entry.partition("\n")[0] if chance.random() < _UNLABELLED_SHARE else entry)
    return "\n\n".join(entries)


def _review(chance: random.Random, subject: str, positive: int, named: bool) -> str:
    about = f"the {chance.choice(_PARTS[subject])}" if named else chance.choice(_VAGUE_SUBJECTS)
    two_faced = TWO_FACED_IN_FILMS if subject == "film" else TWO_FACED_IN_FILMS[::-1]
    adjectives = two_faced if chance.random() < (0.25 if named else 0.75) else PLAIN
    choices = (_OPENERS, (about,), _VERBS, _ADVERBS, adjectives[positive])
    return " ".join(filter(None, map(chance.choice, choices)))


def _story_sentence(chance: random.Random) -> str:
    person, deed, goods, place = map(chance.choice, (_PEOPLE, _DEEDS, _GOODS, _PLACES))
    return f"the {person} {deed} {goods} at the {place}"
