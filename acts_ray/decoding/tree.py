"""The branches of one prompt and seed, and their stored form."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import nan
from typing import Any

from acts_ray.decoding.branch import SIDE_KINDS, Branch, Kind, Segment
from acts_ray.engines.base import CONFIDENCE, THOUGHT, Capabilities, Reply
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.support.errors import ActsError
from acts_ray.support.hashing import digest

# What a tree reads of a stored segment: where it belongs, and its lists with the codes of their arrays.
SEGMENT_PLACE = ("branch_id", "parent_id", "offset", "start")
SEGMENT_LISTS = {"tokens": "i", "logprobs": "f", "watched": "f"}
SEGMENT_REPLY = ("pieces", "submitted_tokens")  # and these, where the tokens are a chat endpoint's


def compact(segment: Mapping[str, Any], *, with_reply: bool = False) -> dict[str, Any]:
    """Keep what a tree reads, in arrays: as lists, the traces of all replicas would take nine times the memory."""
    lists = {name: array(code, segment[name]) for name, code in SEGMENT_LISTS.items()}
    return {name: segment[name] for name in SEGMENT_PLACE + SEGMENT_REPLY * with_reply} | lists


def check_stored(segments: Iterable[Mapping[str, Any]]) -> None:
    """Refuse a stored tree with a part missing: what is left would be replayed in the wrong place."""
    ordered = sorted(segments, key=lambda segment: segment["start"])
    lengths: dict[str | None, int] = {None: 0}
    whole = True
    for segment in ordered:
        whole &= segment["start"] == lengths.get(segment["branch_id"], 0)
        lengths[segment["branch_id"]] = segment["start"] + len(segment["tokens"])
    if not whole or any(lengths.get(segment["parent_id"], -1) < segment["offset"] for segment in ordered):
        raise ActsError("its stored trace has a gap; restore the missing file of traces/, or use a new run folder")


def first_branch_id(key: str, sampling: Sampling) -> str:
    """Give the id of the branch that every method with this sampling reads first."""
    return _branch_id(key, 0, (), sampling, 0, ())


def _branch_id(parent: str, offset: int, injected: tuple[int, ...], sampling: Sampling, *rest: object) -> str:
    return digest(parent, offset, injected, sampling.key(), *rest)


def _with_width(segment: Mapping[str, Any], width: int) -> Sequence[float]:
    """Give a segment's `watched` with its last column, the confidence, as the branch wants it: dropped, or unknown."""
    watched, count = segment["watched"], len(segment["tokens"])
    if len(watched) == width * count:
        return watched
    stored = len(watched) // count
    return [value for at in range(0, len(watched), stored) for value in (*watched[at : at + stored], nan)[:width]]


class Tree:
    """`key` hashes the model, instance, prompt and seed. `stored` are segments that an earlier run decoded."""

    def __init__(
        self,
        key: str,
        prompt: Sequence[int],
        chat_format: ChatFormat,
        stored: Iterable[Mapping[str, Any]],
        offered: Capabilities,
        *,
        confidence: bool = False,
    ) -> None:
        self.chat_format, self.offered, self.has_confidence = chat_format, offered, confidence
        # The root holds the prompt, and decodes nothing.
        self.root = Branch(
            id=key, parent=None, offset=0, injected=prompt, sampling=GREEDY, watch=chat_format.watch, kind="prompt"
        )
        self.root.injected_text = "".join(chat_format.pieces(prompt))
        self._branches: dict[tuple[object, ...], Branch] = {}
        self._by_id = {key: self.root}
        self._stored = defaultdict(list)
        for segment in sorted(stored, key=lambda segment: segment["start"]):
            self._stored[segment["branch_id"]].append(segment)
        self._has_stored_root = key in self._stored

    def branch(
        self,
        *,
        parent: Branch,
        offset: int,
        injected: tuple[int, ...],
        sampling: Sampling,
        sample: int,
        kind: Kind,
        choices: tuple[int, ...] = (),
        budget: int = 0,
    ) -> Branch:
        """Neither a method nor a budget is part of a branch's identity: that is what lets them share it.

        Only a whole reply has its `budget` in it, since one that was cut off can never be taken further.
        """
        limit = () if self.offered.tokens else (budget,)
        identity = (parent.id, offset, injected, sampling, sample, choices, limit)
        if (branch := self._branches.get(identity)) is None:
            watch = choices or self.chat_format.watch
            branch = Branch(
                id=_branch_id(parent.id, offset, injected, sampling, sample, choices, *limit),
                parent=parent,
                offset=offset,
                injected=injected,
                sampling=sampling,
                watch=(*watch, CONFIDENCE) if self.has_confidence and kind not in SIDE_KINDS else watch,
                kind=kind,
            )
            branch.injected_text = "".join(self.chat_format.pieces(injected))
            for segment in self._stored.get(branch.id, ()):
                branch.tokens.extend(segment["tokens"])
                branch.logprobs.extend(segment["logprobs"])
                branch.watched.extend(_with_width(segment, len(branch.watch)))
                if limit:
                    thought, context = branch.tokens.count(THOUGHT), segment["submitted_tokens"]
                    branch.reply = Reply(pieces=segment["pieces"], thought=thought, context=context)
            self._branches[identity] = self._by_id[branch.id] = branch
        return branch

    @property
    def prompt_tokens(self) -> int:
        """A chat endpoint counts them itself."""
        replies = (branch.reply for branch in self._branches.values() if branch.reply)
        return self.root.base if self.offered.tokens else next(replies, Reply((), 0, 0)).context

    def find(self, branch_id: str) -> Branch:
        return self._by_id[branch_id]

    def new_segments(self) -> Iterator[dict[str, Any]]:
        """Rows for the `traces` table: what was decoded here, and the prompt if it is not stored yet."""
        if not self._has_stored_root:
            yield self._row(self.root, Segment(request=0, start=0, end=0, submitted=0))
        for branch in self._branches.values():
            for segment in branch.segments:
                yield self._row(branch, segment)

    def take_segments(self) -> list[dict[str, Any]]:
        """Give the new segments of a tree that goes on, and count them as stored."""
        segments, self._has_stored_root = list(self.new_segments()), True
        for branch in self._branches.values():
            branch.segments.clear()
        return segments

    def _row(self, branch: Branch, segment: Segment) -> dict[str, Any]:
        start, end, width = segment.start, segment.end, len(branch.watch)
        watched = branch.watched[start * width : end * width].tolist()
        # Analysis takes a stored signal for the model's own, at any size.
        has_signal = branch.kind not in SIDE_KINDS and self.offered.at(branch.sampling).signal == "exact"
        signal = branch.signal(self.chat_format.control_columns).values[start:end] if has_signal else None
        return {
            "branch_id": branch.id,
            "parent_id": branch.parent and branch.parent.id,
            "offset": branch.offset,
            "kind": branch.kind,
            "injected": branch.injected.tolist() if start == 0 else [],
            "injected_text": branch.injected_text if start == 0 else "",
            "start": start,
            "tokens": branch.tokens[start:end].tolist(),
            "pieces": segment.pieces,
            "logprobs": branch.logprobs[start:end].tolist(),
            "watch": branch.watch,
            "watched": watched,
            "signal": None if signal is None else signal.tolist(),
            "spikes": sorted(branch.spikes.intersection(range(start, end))) if branch.spikes else [],
            "rating": watched.index(max(watched)) + 1 if branch.kind == "critique" else None,
            "decoded_tokens": end - start,
            "submitted_tokens": segment.submitted,
            "cached_tokens": segment.cached,
            "cacheable_tokens": segment.cacheable,
        }
