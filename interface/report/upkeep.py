"""Keeping the run folder's own report up to date."""

from ..progress import Progress
from ..result import Result


def refresh_report(result: Result, progress: Progress) -> None:
    """Write it if the settings ask for it and the folder lasts. No failure here may cost the user their result."""
    if not result.run.settings.report or result.run.folder.temporary:
        return
    try:
        progress.say(f"Report: {result.report()}")
    except Exception as error:
        Progress(shown=True).say(f"The result is safe, but its report could not be written: {error!r}")
