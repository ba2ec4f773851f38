"""An engine that writes out given texts, token by token, on any tokenizer."""

from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import Capabilities, Chunk, finish_after
from acts_ray.formats.sampling import Sampling


class Reciter:
    """`script(reply so far)` gives the text or the tokens that a branch goes on with. Each token is certain."""

    max_batch, capabilities = 8, Capabilities()

    def __init__(self, chat_format, script):
        self.chat_format, self.script, self.open, self.decoded = chat_format, script, {}, 0

    def add(self, request):
        written = request.tokens[request.prompt_length : len(request.tokens) - request.position]
        said = self.script(self.chat_format.decode(written))
        tokens = [*(self.chat_format.encode(said) if isinstance(said, str) else said), min(request.stop)]
        self.open[request.id] = request, enumerate(tokens[request.position :], 1)

    def abort(self, request):
        del self.open[request]

    def step(self, timeout):
        chunks = []
        for request, tokens in list(self.open.values()):
            produced, token = next(tokens)
            watched, finish = [float(each == token) for each in request.watch], finish_after(request, produced, token)
            chunks.append(Chunk(request.id, [token], [0.0], [watched], finish))
            if finish:
                self.abort(request.id)
        self.decoded += len(chunks)
        return chunks


def recite(chat_format, script, method, *, think=200, closing=None, history=(), **settings):
    """Give the policy's run, its last candidate, and the whole text that leads to that candidate's end."""
    call = Call(method=method, settings=settings, sampling=Sampling(), think=think, answer=40, closing=closing)
    job = TreeJob(
        key="k", prompt=chat_format.prompt("What is 2 + 2?", history), framing=chat_format.framing, calls=[call]
    )
    engine = Reciter(chat_format, script)
    (tree_run,) = Runner(engine, chat_format, 4096).run([job])
    (run,) = tree_run.policies
    assert not run.error, run.error
    assert run.usage.sampled_tokens == engine.decoded
    candidate = run.outcome.candidates[-1]
    whole = tree_run.tree.find(candidate.branch_id).context(candidate.end)
    return run, candidate, chat_format.decode(whole)
