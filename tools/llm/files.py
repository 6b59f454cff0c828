"""Carries jobs as files in the run folder, which the user answers with any offline engine."""

from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from .jobs import Ending, Job, read_records


class FileCarrier:
    name = "files"
    url = "/v1/chat/completions"

    def __init__(self, folder: Path, role: str) -> None:
        self._folder = folder.absolute() / "requests"
        self._role = role

    def submit(self, job: Job, lines: Iterable[bytes]) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # An engine that watches the folder never sees half a file.
        draft = self._folder / f"{self._role}.draft"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            file.writelines(lines)
        return draft.replace(self._requests(job)).name

    def find(self, job: Job) -> str | None:
        return self._requests(job).name if self._requests(job).exists() else None

    def poll(self, job: Job, wanted: Container[str]) -> Ending | None:
        """A job ends with its first answers, or when its file is lost. What is left goes into a new file."""
        records = read_records(self._answer_lines(), wanted)
        return Ending(records) if records or not self.find(job) else None

    def forget(self, job: Job) -> None:
        self._requests(job).unlink(missing_ok=True)

    def describe(self, jobs: Sequence[Job]) -> str:
        steps = []
        for job in jobs:
            requests, answers = self._requests(job), self._requests(job).with_suffix(".answers.jsonl")
            count = "the request" if job.requests == 1 else f"the {job.requests:,} requests"
            steps.append(f"Answer {count} in {requests} and save the output as {answers}")
            if answers.exists():
                steps.append("That file is there, but none of its lines is a whole answer with one of these custom_ids")
        return "\n".join([*steps, "Both are in the format of OpenAI's Batch API."])

    def _requests(self, job: Job) -> Path:
        return self._folder / f"{self._role}-{job.number:04d}.jsonl"

    def _answer_lines(self) -> Iterator[bytes]:
        # Earlier files count too: an engine may have been halfway through one when it was first read.
        for path in sorted(self._folder.glob(f"{self._role}-*.answers.jsonl")):
            if path.is_file():
                with path.open("rb") as file:
                    yield from file
