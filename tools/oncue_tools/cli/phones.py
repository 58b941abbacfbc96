"""`agent sim`, `agent devices` and `agent doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from oncue_tools.cli.console import AsJson, printable, report, say
from oncue_tools.cli.options import AudioInput, Serial
from oncue_tools.sim.faults import Fault


def sim(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its ADB port; 0 takes a free one.")] = 5555,
    play: Annotated[list[Path] | None, typer.Option(help="Audio or video to play once capture connects.")] = None,
    screen: Annotated[Path | None, typer.Option(help="Show a real NAME.xml, with NAME.png beside it.")] = None,
    events: Annotated[Path | None, typer.Option(help="Append a JSON line for each thing the phone sees.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the layout, theme, wording and screen size.")] = 0,
    android: Annotated[int, typer.Option(help="Its Android version.")] = 14,
    scrcpy_version: Annotated[str, typer.Option(help="The version of any scrcpy server pushed to it.")] = "4.1",
    fault: Annotated[list[Fault] | None, typer.Option(help="Start with this wrong.")] = None,
) -> None:
    """Start a simulated phone that adb treats as an emulator."""
    import asyncio

    from oncue_tools.sim.server import SimOptions, SimulatedPhone, serial_of
    from oncue_tools.suite.hosting import serve_task

    options = SimOptions(port, tuple(play or ()), screen, events, seed, android, scrcpy_version, tuple(fault or ()))
    phone = SimulatedPhone(options, {"task": serve_task})
    asyncio.run(phone.serve(lambda port: say(f"{serial_of(port)} is ready. Ctrl-C stops it.")))


def devices(as_json: AsJson = False) -> None:
    """List the phones that adb can see."""
    from oncue_device.link import adb_client, list_phones

    phones = list_phones(adb_client())
    if as_json:
        rows = [{"serial": p.serial, "state": p.state, "model": p.model, "problem": p.problem} for p in phones]
        report({"devices": rows}, as_json)
        return
    for phone in phones:
        print(printable(phone.problem or f"{phone.serial}  ready  {phone.model or ''}"))
    if not phones:
        say("No phone is connected. Plug a phone in with USB debugging on, or start `agent sim`.")


def doctor(serial: Serial = None, audio_input: AudioInput = None, as_json: AsJson = False) -> None:
    """Check each link from adb to the models, and say how to fix what is broken."""
    from dataclasses import asdict

    from oncue_tools.doctor import examine

    checks = []
    for check in examine(serial, audio_input):
        checks.append(check)
        if not as_json:
            print(printable(f"{check.status:5} {check.name:14} {check.detail}"), flush=True)
    failed = [check for check in checks if check.status == "fail"]
    if as_json:
        report({"ok": not failed, "checks": [*map(asdict, checks)]}, as_json)
    raise typer.Exit(failed[0].exit_status if failed else 0)
