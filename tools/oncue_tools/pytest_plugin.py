"""Fixtures for an app's own tests. pytest loads this in every project, so it imports nothing until one is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from oncue import Agent, Driver, RunOptions
    from oncue_device.link import Link


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("oncue")
    group.addoption("--oncue-serial", help="The phone; by default ANDROID_SERIAL, or the only one.")
    group.addoption("--oncue-whole-mix", action="store_true", help="Hear games and alarms too; mutes the phone.")
    group.addoption("--oncue-yes", action="store_true", help="Allow paying, sending, deleting and the like.")


@pytest.fixture(scope="session")
def oncue_agent() -> "Agent":
    """Override it for another model."""
    from oncue import Agent

    agent = Agent()
    agent.warm_up()  # a first export takes minutes, in which no test's sound should go by
    return agent


@pytest.fixture
def oncue_serial(request: pytest.FixtureRequest) -> "str | Link | None":
    """Override it to choose the phone in code."""
    serial: str | None = request.config.getoption("oncue_serial")
    return serial


@pytest.fixture
def oncue_options(request: pytest.FixtureRequest) -> "RunOptions":
    """Override it for secrets or another source of sound."""
    from oncue import AudioChoice, RunOptions

    option = request.config.getoption
    audio = AudioChoice(needed=True, whole_mix=option("oncue_whole_mix"))
    return RunOptions(timeout_s=120, audio=audio, confirm=lambda question: bool(option("oncue_yes")))


@pytest.fixture
def oncue_phone(
    oncue_agent: "Agent", oncue_serial: "str | Link | None", oncue_options: "RunOptions"
) -> Iterator["Driver"]:
    """The phone, listened to from the start of the test."""
    from oncue import connect

    with connect(oncue_serial, oncue_options, oncue_agent) as phone:
        yield phone
