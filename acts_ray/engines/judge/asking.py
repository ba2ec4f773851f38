"""Asks a judge many prompts at once, and stops when it is plain that the rest would fail too."""

import json
import threading
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from queue import SimpleQueue

import openai

from acts_ray.engines.judge.client import JudgeClient, Stopped
from acts_ray.engines.judge.request import LIMIT_REACHED, TOO_LONG, Request, Rule
from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.engines.judge.verdict import Failure, Fault, read_verdict
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.progress import note

MAX_FAILURES = 5  # of one kind, with no verdict in between

_ADVICE = dict.fromkeys((Fault.CUT_OFF, Fault.NO_ANSWER), "; raise `max_tokens`, or lower its effort in `extra_body`")

_Outcome = float | Failure | Exception


def ask(
    endpoint: JudgeEndpoint, prompts: Iterable[tuple[str, str]], *, failed_before: Container[str] = ()
) -> Iterator[tuple[str, float | str]]:
    """For each (id, prompt), yield (id, probability of A) or (id, error message), as they complete.

    Raises ActsError if the judge is of no use, after yielding the replies to requests already sent. A bad reply to a
    prompt whose id is in `failed_before` says nothing new about the judge, and does not count towards that.
    """
    waiting, running, finished, works = iter(prompts), 0, 0, False
    outcomes: SimpleQueue[tuple[str, _Outcome]] = SimpleQueue()
    with JudgeClient(endpoint) as client:
        session = _Session(endpoint, client)

        def work(name: str, prompt: str) -> None:
            try:
                outcomes.put((name, session.judge(prompt)))
            except Exception as error:
                outcomes.put((name, error))

        while True:
            # The first prompts go alone, so that one learns the server's rules for all, and a bad judge costs little.
            width = endpoint.concurrency if works or finished >= MAX_FAILURES else 1
            try:
                for item in islice(waiting, 0 if session.error else width - running):
                    threading.Thread(target=work, args=item, daemon=True).start()  # Ctrl-C waits for no slow reply
                    running += 1
            except Exception as error:  # the requests under way are paid for all the same
                session.error = error
            if not running:
                break
            name, outcome = outcomes.get()
            running, finished = running - 1, finished + 1
            if isinstance(outcome, Failure):
                yield name, session.count(outcome, is_known=name in failed_before)
            elif isinstance(outcome, Exception):
                if not isinstance(outcome, Stopped):
                    session.stop(outcome)
            else:
                works = True
                session.failures.clear()
                yield name, outcome
    if session.error:
        raise session.error


class _Session:
    """What the requests of one `ask` have learnt about the judge."""

    def __init__(self, endpoint: JudgeEndpoint, client: JudgeClient) -> None:
        self._endpoint, self._client = endpoint, client
        self._rules: frozenset[Rule] = frozenset()
        self._lock = threading.Lock()
        self.failures: Counter[Fault] = Counter()  # since the last verdict
        self.error: Exception | None = None

    def judge(self, prompt: str) -> float | Failure:
        """Ask until the request needs no more changes. Each round adds a rule, so there are few."""
        rules = self._rules
        while True:
            request = Request(endpoint=self._endpoint, rules=rules)
            try:
                completion = self._client.api.chat.completions.create(**request.arguments(prompt))
            except openai.APIStatusError as error:
                if error.status_code in (400, 403, 422, 501) and (remedy := request.remedy(_complaint(error))):
                    rules |= remedy
                    continue
                result: float | Failure = self._refusal(error)
            except openai.APIConnectionError as error:
                return Failure(fault=Fault.UNAVAILABLE, detail=describe(error.__cause__ or error))
            except (json.JSONDecodeError, UnicodeDecodeError, openai.APIResponseValidationError) as error:
                return Failure(fault=Fault.MALFORMED, detail=describe(error))
            else:
                self._keep(rules)  # only now, since a refusal that no change cured was about its prompt
                result = read_verdict(completion, request.limit)
            if not (isinstance(result, Failure) and result.fault in _ADVICE and request.can_grow):
                return result
            rules |= {Rule.LONG_REPLIES}

    def count(self, failure: Failure, *, is_known: bool) -> str:
        """Stop if this failure is one too many, and give its message."""
        message = f"{failure.fault}: {self._endpoint.quote(failure.detail)}".removesuffix(": ")
        message += _ADVICE.get(failure.fault, "")
        # A prompt that is too long costs nothing, and says nothing about the others.
        if failure.fault is Fault.UNAVAILABLE or not (is_known or failure.fault is Fault.TOO_LONG):
            self.failures[failure.fault] += 1
        if self.failures[failure.fault] >= MAX_FAILURES:
            self.stop(self._fatal(f"failed {MAX_FAILURES} prompts in the same way, with no verdict between: {message}"))
        return message

    def stop(self, error: Exception) -> None:
        self.error = self.error or error
        self._client.stop()

    def _keep(self, rules: frozenset[Rule]) -> None:
        with self._lock:
            for rule in sorted(rules - self._rules):
                note(f"the judge {self._endpoint.model} {rule}")
            self._rules |= rules

    def _refusal(self, error: openai.APIStatusError) -> Failure:
        """Raises Stopped if every other prompt would be refused too."""
        status, complaint = error.status_code, _complaint(error)
        detail = f"HTTP {status}: {error.response.text}"
        hint = "it asks for a long wait, so run the job again later" if self._client.told_to_stay_away else None
        if hint := self._endpoint.advice(status) or hint:
            self.stop(self._fatal(f"answered {self._endpoint.quote(detail)}; {hint}"))
            raise Stopped
        if status == 413 or (status != 429 and TOO_LONG.search(complaint)):
            return Failure(fault=Fault.TOO_LONG, detail=detail)
        if status >= 500 or status in (408, 409, 429):
            return Failure(fault=Fault.UNAVAILABLE, detail=detail)
        return Failure(fault=Fault.CUT_OFF if LIMIT_REACHED.search(complaint) else Fault.REFUSED, detail=detail)

    def _fatal(self, cause: str) -> ActsError:
        return ActsError(f"the judge at {self._endpoint.url} {cause}")


def _complaint(error: openai.APIStatusError) -> str:
    return error.response.text.lower()
