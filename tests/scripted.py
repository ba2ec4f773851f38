"""An engine whose signal is written out by position, so that a test knows where each policy must stop."""

from dataclasses import dataclass, field, replace
from math import log
from types import SimpleNamespace

from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import Capabilities, Chunk, finish_after
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.methods.registry import METHODS, call_of


@dataclass
class Script:
    signals: dict = field(default_factory=dict)  # thinking position -> signal; 0 elsewhere
    attempts: object = ()  # positions at which the model samples its control token; their signal defaults to 0.875
    ratings: dict = field(default_factory=dict)  # position -> rating; 1 elsewhere
    texts: dict = field(default_factory=dict)  # position -> the one token that is sampled there
    twins: dict = field(default_factory=dict)  # position -> the probability there of a full stop and one newline
    fives: dict = field(default_factory=dict)  # position -> the probability of a rating of 5, if not as in `ratings`
    trials: dict = field(default_factory=dict)  # position -> what follows a trial's cue, and each token's probability
    answer: str = "abc def"
    answer_signals: dict = field(default_factory=dict)  # position in the answer -> end-of-sequence probability


class ScriptedEngine:
    max_batch, capabilities = 64, Capabilities()

    def __init__(self, chat_format, script):
        self.chat_format, self.script, self.open, self.contexts = chat_format, script, {}, []

    def add(self, request):
        self.open[request.id] = request, len(request.tokens)
        self.contexts.append(self.chat_format.decode(request.tokens[request.prompt_length :]))

    def abort(self, request_id):
        del self.open[request_id]

    def step(self, timeout):
        chunks = []
        for request, start in list(self.open.values()):
            written = list(request.tokens[request.prompt_length :])
            token, logprob = self._trial(written) or (None, -1.0)
            token, watched = (token, {}) if token else self._next(written, request.watch)
            request.tokens.append(token)
            finish = finish_after(request, len(request.tokens) - start, token)
            chunks.append(Chunk(request.id, [token], [logprob], [[watched.get(t, 0.0) for t in request.watch]], finish))
            if finish:
                self.abort(request.id)
        return chunks

    def _trial(self, written):
        thought, cue, _ = self.chat_format.decode(written).partition("So the final answer is $\\boxed")
        if not cue:
            return None
        # The newlines before the cue are its own, unless the last token of the thinking has them.
        start = next(n for n in range(len(written)) if self.chat_format.decode(written[:n]) == thought)
        position = start if self.chat_format.decode(written[start - 1 : start]) != "\n" else start - 2
        text, probability = self.script.trials.get(position, ("{}", 1.0))
        return self.chat_format.encode(text)[len(written) - start - len(self.chat_format.encode(cue))], log(probability)

    def _next(self, written, watch):
        chat_format, script = self.chat_format, self.script
        control, eos = min(chat_format.control), min(chat_format.eos)
        if watch == (chat_format.token(".\n"),):
            return eos, {watch[0]: script.twins.get(len(written), 0.0)}
        if control not in watch:
            text = chat_format.decode(written)
            position = len(written) - len(chat_format.encode(text[text.index("\n\nLet me pause") :]))
            digit = watch[script.ratings.get(position, 1) - 1]
            return digit, {digit: 0.5} | ({watch[4]: script.fives[position]} if position in script.fives else {})
        if chat_format.profile.thinks and control in written:
            answer = chat_format.encode(script.answer)
            done = next(n for n in range(len(answer), -1, -1) if tuple(written[len(written) - n :]) == answer[:n])
            return (*answer, eos)[done], {eos: script.answer_signals.get(done, 0.0)}
        position = len(written)
        if position in script.attempts:
            return control, {control: script.signals.get(position, 0.875)}
        return chat_format.token(script.texts.get(position, " so")), {control: script.signals.get(position, 0.0)}


def play(method, script, *, budget=20, profile="qwen3", wait="Hm", context=10_000, eos=False, stop=None, **settings):
    """Run one method on a script. `Hm` is one token, which keeps positions easy to count."""
    chat_format = ChatFormat(replace(PROFILES[profile], wait=wait), SimTokenizer())
    engine = ScriptedEngine(chat_format, script)
    answer = 8 if chat_format.profile.thinks else budget
    sampling = Sampling(settings.pop("temperature", 1.0))
    call = call_of(
        method=METHODS.get(method, method),
        settings=settings,
        sampling=sampling,
        think=budget,
        answer=answer,
        watch_eos=eos,
    )
    (tree_run,) = Runner(engine, chat_format, context).run(
        [TreeJob(key="unit", prompt=chat_format.prompt("?"), calls=[call], stop=stop)]
    )
    assert not engine.open
    (run,) = tree_run.policies
    return SimpleNamespace(
        outcome=run.outcome, usage=run.usage, error=run.error and str(run.error), contexts=engine.contexts
    )
