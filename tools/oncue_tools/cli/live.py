"""The view of a run in the terminal."""

import sys
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.prompt import Confirm
from rich.table import Table
from rich.text import Text

from oncue.observation import Decision, Observation
from oncue_device.actions import WAIT
from oncue_tools.cli.console import printable

_HEARD_WORDS = 16


class LiveView:
    """A panel that updates in place on a terminal, and a line for each action everywhere."""

    def __init__(self, assume_yes: bool) -> None:
        self._assume_yes = assume_yes
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._priorities: dict[str, float] = {}  # the latest, since a forced wait has none
        self.interactive = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def notify(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def confirm(self, question: str) -> bool:
        if self._assume_yes or not self.interactive:
            return self._assume_yes
        self._live.stop()
        try:
            return Confirm.ask(Text(f"{printable(question)} Go ahead?"), console=self._console, default=False)
        except EOFError:
            return False
        finally:
            self._live.start()

    def on_step(self, observation: Observation, decision: Decision) -> None:
        heard = printable(" ".join(observation.heard[-_HEARD_WORDS:]))
        if decision.action != WAIT:
            after = f'  after "{heard}"' if heard and observation.history[-1:] == (WAIT,) else ""
            self.notify(f"> {decision.action}{after}")
        if not self._console.is_terminal:
            return
        self._priorities = decision.priorities or self._priorities
        priorities = sorted(self._priorities.items(), key=lambda item: -item[1])
        panel = Table.grid(padding=(0, 2))
        panel.add_column(style="dim", no_wrap=True)
        panel.add_row("heard", Text(heard, "bold"))
        panel.add_row("action", Text("waiting" if decision.action == WAIT else printable(str(decision.action)), "cyan"))
        panel.add_row("priorities", "  ".join(f"{name} {weight:.0%}" for name, weight in priorities))
        panel.add_row("timings", "  ".join(f"{stage} {ms:.0f}" for stage, ms in decision.timings_ms.items()) + " ms")
        self._live.update(panel, refresh=True)
