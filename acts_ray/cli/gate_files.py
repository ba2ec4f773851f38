"""The files of `--markdown` and `--junit`. However the command ends, they agree with its exit code."""

import base64
import json
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from acts_ray.support.errors import ActsError, InputError, describe

if TYPE_CHECKING:
    from acts_analysis.decide.nights import StoredVerdict


class GateFiles:
    """`paths` go by the names of their options. With `relay`, the texts are also printed after that mark."""

    def __init__(
        self, title: str, paths: Mapping[str, str | None], *, inputs: Sequence[str] = (), relay: str | None = None
    ) -> None:
        from acts_analysis.io.locations import locate

        self._title, self._relay = title, relay
        self._paths = {kind: locate(path).resolve() for kind, path in paths.items() if path is not None}
        self._texts: Mapping[str, str] = {}
        self.is_final = False
        taken = [locate(each).resolve() for each in inputs if self._paths]
        for kind, path in self._paths.items():
            if path in taken:
                raise InputError(f"--{kind} {paths[kind]} is named twice in this command; give it a file of its own")
            if isinstance(path, Path) and path.exists() and not path.is_file():
                raise InputError(f"--{kind} {paths[kind]} is not a file")
            taken.append(path)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Start as an error, so that a kill leaves no earlier pass, and a path that cannot be written shows at once."""
        self._render(None, ["the command is still running, or was killed"])
        try:
            yield
        except BaseException as error:
            from acts_analysis import AnalysisError

            cause = str(error) if isinstance(error, ActsError | AnalysisError) else describe(error)
            with suppress(InputError):  # the first error says more
                self._render(None, [cause if isinstance(error, Exception) else "the command was stopped"])
            raise
        finally:
            if self._relay:
                packed = base64.b64encode(zlib.compress(json.dumps(self._texts).encode())).decode()
                sys.stdout.write(f"{self._relay}{packed}\n")
                sys.stdout.flush()

    def write(self, verdict: "StoredVerdict | None", errors: Sequence[str] = ()) -> None:
        self._render(verdict, errors)
        self.is_final = True

    def receive(self, packed: str) -> None:
        """Write what a job on a cluster has relayed. A line that arrived cut counts as none."""
        try:
            texts = json.loads(zlib.decompress(base64.b64decode(packed)))
        except (ValueError, zlib.error):
            return
        self._put(texts)
        self.is_final = True

    def _render(self, verdict: "StoredVerdict | None", errors: Sequence[str]) -> None:
        if self._paths or self._relay:
            from acts_analysis.decide.junit import to_junit
            from acts_analysis.decide.markdown import to_markdown

            forms = {"markdown": to_markdown, "junit": to_junit}
            self._put({kind: form(verdict, self._title, errors) for kind, form in forms.items()})

    def _put(self, texts: Mapping[str, str]) -> None:
        from acts_analysis.io.locations import put
        from acts_ray.results.folder import cause_of

        self._texts, faults = texts, []
        for kind, path in self._paths.items():
            try:
                put(path, texts[kind].encode())
            except OSError as error:
                faults.append(f"--{kind}: cannot write {path}: {cause_of(error)}")
        if faults:
            raise InputError(faults[0])
