"""`agent train`."""

from pathlib import Path
from typing import Annotated

import typer

from oncue_tools.cli.console import AsJson, progress, report, say


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a shipped recipe: focus, sft, grpo, ghd and others.")],
    data: Annotated[Path, typer.Option(help="A folder of episodes: generated, recorded, run or imported.")],
    out: Annotated[Path, typer.Option(help="Gets adapter.safetensors. Give it again to resume.")],
    model: Annotated[str | None, typer.Option(help="The backbone, in place of the recipe's.")] = None,
    adapter: Annotated[Path | None, typer.Option(help="The adapter to go on from, for the shipped one.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as trains=lora.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps through the decoder; the rest scales.")] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Keep the tagger and the prefixes here, for other runs to share.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train an adapter, LoRA weights or the whole model."""
    from oncue_recipes.recipe import Recipe

    settings = Recipe.load(recipe, [*(changes or ()), *[f"model={model}"] * bool(model)])

    from oncue_recipes import train as trainer

    scores = trainer.train(settings.limited_to(steps) if steps else settings, data, out, progress, say, cache, adapter)
    if scores is not None:
        report({**scores, "adapter": str(out / trainer.ADAPTER_FILE)}, as_json)
