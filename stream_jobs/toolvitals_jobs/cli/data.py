"""`toolvitals export` and `toolvitals delete`, and the options that select stored data."""

import gzip
import re
import shutil
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Final

import click
from urllib3.exceptions import HTTPError

from toolvitals_jobs.cli import CommandError
from toolvitals_jobs.cli.remote import Server, server_options
from toolvitals_jobs.cli.terminal import plain

_UNITS: Final = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DELETION_SECONDS: Final = 120


def seconds(text: str) -> float | None:
    """The length of a duration such as `90m`, `2h` or `7d`."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip())
    return float(match[1]) * _UNITS[match[2]] if match else None


def moment(text: str) -> float:
    """Epoch seconds of an ISO date or time (UTC unless it says otherwise), or of a duration ago."""
    if (ago := seconds(text)) is not None:
        return time.time() - ago
    try:
        given = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is no time: write 2026-03-01, 2026-03-01T14:00+08:00 or 2h"
        ) from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()


def act(server: Server, action: str, **fields: Any) -> None:
    """Send an operator's decision to the agent's processor."""
    event = {"kind": "action", "id": uuid.uuid4().hex, "action": action, "time": time.time(), **fields}
    for rejection in server.post("/v1/actions", event)["rejected"]:
        raise CommandError(plain(f"the server refused: {rejection['reason']}"))


@click.command()
@click.option("--agent", help="Only this agent.")
@click.option("--environment", help="Only this environment.")
@click.option("--run", help="Only this run.")
@click.option("--since", type=moment, metavar="TIME", help="From a date or time, or from as long ago as 7d.")
@click.option("--until", type=moment, metavar="TIME", help="Up to this time.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A file; .gz compresses."
)
@server_options
def export(server: Server, output: Path | None, **selection: Any) -> None:
    """Write a server's data as JSON Lines, which `import` and `analyze` can read."""
    fields = {name: value for name, value in selection.items() if value is not None}
    response = server.request("GET", "/v1/export", fields=fields, preload_content=False)
    try:
        if not (first := response.read(1)):
            raise CommandError("the server has no such data")
        with _opened(output) as target:
            target.write(first)
            shutil.copyfileobj(response, target)
    except HTTPError:
        raise CommandError("the connection broke, so the export is incomplete") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write {output or 'the export'}: {error.strerror}") from None


def _opened(output: Path | None) -> BinaryIO | gzip.GzipFile:
    if output and output.suffix == ".gz":
        return gzip.open(output, "wb")
    return click.open_file(output or "-", "wb")  # type: ignore[return-value]


@click.command()
@click.option("--agent", required=True)
@click.option("--environment", default="default", show_default=True)
@click.option("--run", help="Only this run.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@server_options
def delete(server: Server, agent: str, environment: str, run: str | None, yes: bool) -> None:
    """Delete a run, or all that is stored and learned about an agent. It cannot be undone."""
    # An unset shell variable must not widen the deletion.
    if "" in (agent, environment, run):
        raise click.UsageError("--agent, --environment and --run must not be empty")
    what = plain(f"{f'run {run} of ' if run else ''}agent {agent} in environment {environment}")
    selection = {"agent": agent, "environment": environment, "run": run or ""}
    if not _is_stored(server, selection):
        raise CommandError(f"the server has no data of {what}")
    if not yes:
        click.confirm(f"Delete {what}?", abort=True)
    selection["until"] = str(time.time())
    act(
        server,
        "delete_run" if run else "delete_agent",
        agent=agent,
        environment=environment,
        target=run or "",
    )
    deadline = time.monotonic() + _DELETION_SECONDS
    while _is_stored(server, selection):
        if time.monotonic() > deadline:
            raise CommandError(
                f"the deletion of {what} was accepted, but its data is still there: check again later"
            )
        time.sleep(0.5)
    click.echo(f"Deleted {what}.")


def _is_stored(server: Server, selection: dict[str, str]) -> bool:
    with server.request("GET", "/v1/export", fields=selection, preload_content=False) as response:
        return bool(response.read(1))
