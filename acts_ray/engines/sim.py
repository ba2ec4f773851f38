"""A seeded synthetic model, for tests, scale benchmarks and rehearsals. It reads no question."""

import time
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import count, islice, repeat
from math import exp, log
from statistics import NormalDist
from zlib import crc32

import numpy as np

from acts_ray.engines.base import Capabilities, Chunk, Request, finish_after
from acts_ray.engines.sim_options import SimOptions
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing

_MASK = 2**64 - 1
_SHORT, _BLOCK = 16, 128
_WORDS = (" so", " we", " it", " is", " of", " to", " an", " if", " by", " as", " on", " at", " up", " do", ",", "\n")
_PARAGRAPH_END, _TWIN, _REFLECTION = ".\n\n", ".\n", "Hmm"
_LUCK = 0.2  # the share of answers that are drawn anew; the others follow their question's difficulty

Token = tuple[int, float, list[float]]  # its id, its log-probability, and the watched probabilities


def _noise(seed: int, position: int) -> int:
    """64 well-mixed bits (SplitMix64), so a token depends on nothing but its branch and position."""
    z = (seed + position * 0x9E3779B97F4A7C15) & _MASK
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _MASK
    return z ^ (z >> 31)


def _noises(seed: int, start: int) -> Iterator[int]:
    """Give `_noise` at each position from `start`. Most requests are short, and the others get it in blocks."""
    yield from map(partial(_noise, seed), range(start, start + _SHORT))
    for first in count(start + _SHORT, _BLOCK):
        z = np.arange(first, first + _BLOCK, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed & _MASK)
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        yield from (z ^ (z >> 31)).tolist()


def _uniform(seed: int, position: int) -> float:
    return ((_noise(seed, position) >> 12) + 0.5) / 2**52


class SimEngine:
    def __init__(self, chat_format: ChatFormat, options: SimOptions, max_batch: int | None = None) -> None:
        time.sleep(options.load_time)
        self.max_batch = max_batch or 256
        self.capabilities = Capabilities()
        self._format, self._options = chat_format, options
        self._words = [chat_format.token(word) for word in _WORDS]
        # In thinking, one token in 32 ends a paragraph, and one in 64 is a reflection word.
        self._thoughts = self._words * 4
        self._thoughts[:3] = map(chat_format.token, (_PARAGRAPH_END, _PARAGRAPH_END, _REFLECTION))
        self._twin, self._trial_cue = chat_format.token(_TWIN), array("i", chat_format.trial_cue()[-2:])
        self._eos, self._spelled = min(chat_format.eos), "".join(chat_format.long_markers[:1])
        self._marker = chat_format.encode(self._spelled) or (min(chat_format.control),)
        self._control = self._marker[0]
        self._at_once = array("i", chat_format.framed(Framing(thinking=False)).prompt("?")[-3:])
        self._open: dict[int, Iterator[Chunk]] = {}

    def add(self, request: Request) -> None:
        self._open[request.id] = self._chunks(request)

    def abort(self, request: int) -> None:
        self._open.pop(request, None)

    def forget(self) -> None:
        """It has no cache."""

    def close(self) -> None:
        """It holds no memory."""

    def step(self, timeout: float) -> list[Chunk]:
        if self._options.step_time:
            time.sleep(self._options.step_time)
        chunks = list(map(next, islice(self._open.values(), self.max_batch)))
        for chunk in chunks:
            if chunk.finish:
                del self._open[chunk.request]
        return chunks

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        number, stop, last, chunk = request.id, request.stop, request.max_tokens, partial(tuple.__new__, Chunk)
        for produced, (token, logprob, watched) in enumerate(self._stream(request), 1):
            if request.confidence:
                watched = [*watched, self._confidence(request.seed, request.position + produced)]
            finish = finish_after(request, produced, token) if token in stop or produced == last else None
            yield chunk((number, (token,), (logprob,), (watched,), finish, None, 0, None))

    def _confidence(self, seed: int, position: int) -> float:
        """Each branch has a level of its own, and drifts around it."""
        return 8 + 4 * _uniform(seed, -6) + 3 * _uniform(~seed, position // 16) + _uniform(~seed, -position)

    def _stream(self, request: Request) -> Iterator[Token]:
        if self._eos not in request.watch:
            return repeat(self._probe(request))
        start = len(request.tokens) - request.position
        is_trial = request.tokens[start - len(self._trial_cue) : start] == self._trial_cue
        return self._trial(request, start - request.prompt_length) if is_trial else self._generate(request)

    def _probe(self, request: Request) -> Token:
        seed, watch = request.seed, request.watch
        if watch == (self._twin,):  # the boundary signal: mostly small
            return self._thoughts[0], -1.0, [0.5 * 1e-4 ** _uniform(seed, -1)]
        # Random probabilities that favour the last choice.
        weights = [_uniform(seed, -i) ** 2 * (3 if i == len(watch) else 1) for i in range(1, len(watch) + 1)]
        probabilities = [weight / sum(weights) for weight in weights]
        return watch[probabilities.index(max(probabilities))], -1.0, probabilities

    def _trial(self, request: Request, thought: int) -> Iterator[Token]:
        """The longer it has thought, the likelier it has settled on one digit, and is sure of it."""
        settled = _uniform(request.seed, -1) < thought / self._options.think_length
        digit = (crc32(request.tokens[: request.prompt_length]) if settled else _noise(request.seed, -3)) % 10
        sure = log(1 - _uniform(request.seed, -2) * (0.1 if settled else 0.9))
        tokens = (*self._format.encode(f"{{{self._answer(request, thought, digit)}}}"), self._eos)
        for position in count(request.position):
            yield tokens[min(position, len(tokens) - 1)], sure, [0.0] * len(request.watch)

    def _generate(self, request: Request) -> Iterator[Token]:
        """Thinking of a drawn length, the control token, then an answer. Resumes anywhere with the same tokens."""
        options, seed, watch = self._options, request.seed, request.watch
        before = np.frombuffer(request.tokens, np.int32)[request.prompt_length : len(request.tokens) - request.position]
        end, marker = -1, self._marker
        if self._is_thinking(request, before):
            # After a Wait there is less left to say.
            end = self._length(options.think_length / (4 if len(before) else 1), _uniform(seed, -1))
        filler = (end + len(marker) if end >= 0 else 0) + self._length(options.answer_length, _uniform(seed, -2))
        answer = self._answer(request, len(before) + max(end, 0), _noise(seed, -3) % 10)
        ending = (*self._format.encode(f" \\boxed{{{answer}}}\nAnswer: {answer}"), self._eos)
        spike_bar, control, eos, thoughts = options.spike_rate * 2**20, self._control, self._eos, self._thoughts
        columns = {token: watch.index(token) for token in (control, eos) if token in watch}
        for position, bits in enumerate(_noises(seed, request.position), request.position):
            level = (bits >> 40) / 2**24
            signal = 0.9 * 1e-3**level if bits & 0xFFFFF < spike_bar else 1e-7 * level
            target = control if position <= end else eos
            if position < end:
                token = thoughts[(bits >> 20) & 63]
            elif 0 <= end <= position < end + len(marker):
                token = marker[position - end]
            elif position < filler:
                token = self._words[(bits >> 20) & 15]
            else:
                token = ending[min(position - filler, len(ending) - 1)]
            watched = [0.0] * len(watch)
            if target in columns:
                watched[columns[target]] = 0.5 + level / 2 if token == target else signal
            yield token, -2 * level, watched

    def _answer(self, request: Request, thought: int, guess: int) -> str:
        """Without `accuracy`, it guesses a digit."""
        if self._options.accuracy is None or (crib := request.crib) is None:
            return str(guess)
        chance = self._options.chance(thought if self._format.profile.thinks else None, crib.demos)
        is_luck = _uniform(request.seed, -4) < _LUCK
        difficulty = _uniform(request.seed if is_luck else crc32(crib.instance.encode()), -5)
        return crib.gold if difficulty < chance else f"-99{guess}"

    def _is_thinking(self, request: Request, before: np.ndarray) -> bool:
        prompt_end = request.tokens[request.prompt_length - len(self._at_once) : request.prompt_length]
        if not self._format.profile.thinks or prompt_end == self._at_once:
            return False
        if self._spelled:
            return self._spelled not in self._format.decode(before.tolist())
        return not (before == self._control).any()

    def _length(self, median: float, quantile: float) -> int:
        return int(median * exp(self._options.spread * NormalDist().inv_cdf(quantile)))
