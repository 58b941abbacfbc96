"""`agent data` and `agent train`."""

from pathlib import Path
from typing import Annotated

import typer

from oncue_tools.cli.console import AsJson, progress, report

data = typer.Typer(help="Make datasets.", no_args_is_help=True, rich_markup_mode=None)


@data.command()
def generate(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    episodes: Annotated[int, typer.Option(min=2)] = 5000,
    seed: int = 0,
) -> None:
    """Generate demonstrations in the simulated world."""
    from oncue_tools.data import episodes as generator

    generator.generate(out, episodes, seed, progress)
    report({"episodes": episodes, "folder": out}, as_json=False)


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a shipped recipe: focus.")],
    data: Annotated[Path, typer.Option(help="A folder from `agent data generate`.")],
    out: Annotated[Path, typer.Option(help="Gets adapter.safetensors. Give it again to resume.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Steps through the decoder; the rest scales.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train an adapter for the compact model."""
    from oncue_recipes.recipe import Recipe

    settings = Recipe.load(recipe)

    from oncue_recipes import train as trainer

    scores = trainer.train(settings.limited_to(steps) if steps else settings, data, out, progress)
    report({**scores, "adapter": str(out / trainer.ADAPTER_FILE)}, as_json)
