"""Following names from the best hits to passages that share no words with the question.

Passages and entities are the nodes. Personalised PageRank starts from the best hits and from the
question's own entities, as in HippoRAG 2 (Gutiérrez et al. 2025), but no language model made the
graph. Only their neighbourhood is fetched, so the cost doesn't grow with the index.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from holdgaze.core import entities
from holdgaze.core.records import Hit, Link
from holdgaze.store import Mentions, Store

_SEEDS = 5
_TEMPERATURE = 0.15  # of the softmax over the seeds' scores
_QUESTION_WEIGHT = 0.3  # against 1 for all the seeds
_DAMPING = 0.5
_HOPS = 2  # from passage to passage
_ABOUT = 8  # the weight of an edge to a passage's subject, against 1 for a mention
_HAS_ITS_OWN_PASSAGE = 4  # a factor on the weight of an edge to such an entity
_HUB = 60  # passages. An entity that more of them name tells nothing of any
_NEIGHBOURS = 300
_QUESTION = ""  # its id as a node


@dataclass(frozen=True)
class Reach:
    mass: float  # the PageRank that came from other nodes
    chain: tuple[Link, ...]  # the path that brought most of it


class _Seed:
    """Where the walk starts: a hit, or the question."""

    def __init__(self, text: str, hit: Hit | None = None) -> None:
        self.hit = hit
        self._names = [name for name in entities.names(text) if entities.key(name)]
        self._subject = entities.subject(hit.title, hit.path) if hit else ""
        self.phrases = entities.phrases(text)
        # As they are written, by key.
        self.names = {entities.key(name): name for name in [*self._names, self._subject]}
        self.names.pop("", None)

    def node(self, subjects: Collection[str]) -> Mentions:
        """A phrase counts as a name if it is some passage's subject."""
        keys = [*map(entities.key, self._names)]
        keys += [key for key in self.phrases if key in subjects and key not in self.names]
        return Mentions(self.hit.id if self.hit else _QUESTION, entities.key(self._subject), keys)

    def link(self, key: str) -> Link:
        name, hit = self.names.get(key) or self.phrases[key], self.hit
        return Link(name, hit.id, hit.path, hit.title) if hit else Link(name)


def walk(store: Store, query: str, hits: Sequence[Hit]) -> dict[str, Reach]:
    """By passage id. `hits` are best first."""
    weights = {
        hit.id: math.exp((hit.score - hits[0].score) / _TEMPERATURE) for hit in hits[:_SEEDS]
    }
    start = {id: weight / sum(weights.values()) for id, weight in weights.items()}
    seeds = {hit.id: _Seed(hit.text.removeprefix(hit.title), hit) for hit in hits[:_SEEDS]}
    seeds[_QUESTION], start[_QUESTION] = _Seed(query), _QUESTION_WEIGHT

    names = {key for seed in seeds.values() for key in seed.names}
    phrases = {key for seed in seeds.values() for key in seed.phrases}
    graph = _Graph(max(store.count(), 1))  # the hits may have been removed meanwhile
    graph.add(store.linked("subject", names | phrases, _NEIGHBOURS))
    graph.add(store.linked("entities", names, _NEIGHBOURS))
    masses, paths = graph.rank([seed.node(graph.about) for seed in seeds.values()], start)
    return {
        id: Reach(mass, tuple(seeds[source].link(key) for source, key in paths[id]))
        for id, mass in masses.items()
    }


class _Graph:
    def __init__(self, passages: int) -> None:
        self._passages = passages
        self.about: dict[str, set[str]] = defaultdict(set)
        self._naming: dict[str, set[str]] = defaultdict(set)

    def add(self, passages: Iterable[Mentions]) -> None:
        for id, subject, named in passages:
            self.about[subject].add(id)
            for key in set(named) - {subject}:
                self._naming[key].add(id)

    def rank(
        self, sources: Sequence[Mentions], start: Mapping[str, float]
    ) -> tuple[dict[str, float], dict[str, list[tuple[str, str]]]]:
        """The mass that reaches each passage, and its heaviest path, as (node, entity) steps.

        Only the sources' edges are all known, so only they pass their mass on.
        """
        steps = {node.id: self._steps(node) for node in sources}
        reached: dict[str, float] = defaultdict(float)
        heaviest: dict[str, tuple[float, list[tuple[str, str]]]] = {}
        walkers: list[tuple[str, float, list[tuple[str, str]]]]
        walkers = [(id, mass, []) for id, mass in start.items()]
        for _ in range(_HOPS):
            walkers = [
                (target, _DAMPING * mass * share, [*path, (id, key)])
                for id, mass, path in walkers
                for key, target, share in steps.get(id, ())
                if all(target != earlier for earlier, _ in path)
            ]
            for id, mass, path in walkers:
                reached[id] += mass
                heaviest[id] = max(heaviest.get(id, (0, [])), (mass, path))
        return reached, {id: path for id, (_, path) in heaviest.items()}

    def _steps(self, node: Mentions) -> list[tuple[str, str, float]]:
        """(entity, passage, probability) for each way to another passage."""
        weights = {key: 1 + math.log(count) for key, count in Counter(node.entities).items()}
        if node.subject:
            weights[node.subject] = _HAS_ITS_OWN_PASSAGE
        targets = {}
        for key in sorted(weights):
            about, naming = (
                each.get(key, set()) - {node.id} for each in (self.about, self._naming)
            )
            if key == node.subject:  # more on the same subject is no step onward
                about = set()
            count = len(about) + len(naming)
            rarity = math.log((self._passages + 1) / (count + 1)) / math.log(self._passages + 1)
            weights[key] *= rarity**2 * (_HAS_ITS_OWN_PASSAGE if about else count > 0)
            total = _ABOUT * len(about) + len(naming)
            targets[key] = dict.fromkeys(sorted(about), _ABOUT / (total or 1))
            if len(naming) <= _HUB:
                targets[key] |= dict.fromkeys(sorted(naming), 1 / (total or 1))
        whole = sum(weights.values())
        return [
            (key, id, weights[key] / whole * share)
            for key, own in targets.items()
            for id, share in own.items()
            if whole
        ]
