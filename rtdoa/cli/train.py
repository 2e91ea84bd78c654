"""`rtdoa train`."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer
from threadpoolctl import threadpool_limits

from rtdoa.cli.terminal import progress_bar, results
from rtdoa.errors import RtdoaError


def train(
    network: Annotated[
        Literal["live", "narrowband"], typer.Argument(help="The default mode's, or the paper's.")
    ] = "live",
    out: Annotated[Path, typer.Option(metavar="DIR", help="For data, checkpoints and the result.")] = Path(
        "rtdoa-training"
    ),
    recipe: Annotated[Path | None, typer.Option(metavar="TOML", help="[default: the shipped network's]")] = None,
    elements: Annotated[int, typer.Option(help="The narrowband line's element count.")] = 16,
    steps: Annotated[int | None, typer.Option(help="Training steps, in place of the recipe's.", min=1)] = None,
    pretraining_steps: Annotated[int | None, typer.Option(help="The same for pretraining; 0 for none.", min=0)] = None,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. [default: cuda if there is one]")] = None,
) -> None:
    try:
        from rtdoa.training import recipes
    except ImportError as error:
        raise RtdoaError(f"Training needs {error.name}.", 'In a checkout of rtdoa: pip install ".[train]"') from None
    chosen = recipes.read_recipe(network, recipe)
    given = {"training_steps": steps, "pretraining_steps": pretraining_steps, "seed": seed}
    schedule = msgspec.structs.replace(chosen.schedule, **{name: v for name, v in given.items() if v is not None})
    chosen = msgspec.structs.replace(chosen, schedule=schedule)
    with progress_bar(logged=True) as progress, threadpool_limits(1, "blas"):
        if network == "live":
            path = recipes.train_live(chosen, out, device, progress)
        else:
            path = recipes.train_narrowband(chosen, elements, out, device, progress)
    results().print(str(path), soft_wrap=True)
