"""`rtdoa calibrate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.catalogue import describe_array, load_array
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input, find_device
from rtdoa.audio.feed import Feed, demo_feed
from rtdoa.audio.speaker import Speaker
from rtdoa.calibrate import procedure, signal
from rtdoa.calibrate.protractor import save_protractor
from rtdoa.calibrate.takes import PLAN_FILE, Plan, Run, train_from
from rtdoa.cli import options as o
from rtdoa.cli.terminal import progress_bar, results, say
from rtdoa.errors import RtdoaError
from rtdoa.outputs.plots import check_plot_path, plot_calibration
from rtdoa.simulate.demo import ARRAY, DemoScene


def calibrate(
    array: o.ArrayOption = None,
    source: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="Recordings named by azimuth.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the result here; do not make it active.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Where to draw the error by angle.")] = None,
    device: o.DeviceOption = None,
    step: Annotated[float, typer.Option(help="Degrees between positions; 30 is a quick run.")] = 2.0,
    span: Annotated[
        str | None, typer.Option("--range", metavar="FROM-TO", help="[default: all the array hears]")
    ] = None,
    output: Annotated[str | None, typer.Option(help="The output that plays the signal; none if a phone does.")] = None,
    turntable: Annotated[str | None, typer.Option(metavar="COMMAND", help="Run for each {azimuth}.")] = None,
    takes: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to keep the takes, or resume from.")] = None,
    redo: Annotated[list[float] | None, typer.Option(metavar="AZIMUTH", help="Take this angle again.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Try it in the demo's simulated room.")] = False,
    export: Annotated[Path | None, typer.Option("--export-signal", metavar="WAV", help="Write it for a phone.")] = None,
    protractor: Annotated[Path | None, typer.Option(metavar="PDF", help="Write a dial to print.")] = None,
    mounting: o.MountingOption = None,
    turn: o.TurnOption = None,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
    if export:
        signal.export_signal(export)
    if protractor:
        save_protractor(protractor)
    if export or protractor:
        return
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise RtdoaError(f"--out takes a file in a folder that exists, not {out}.")
    if plot := plot or (out and _plot_beside(out)):
        check_plot_path(plot)
    choices = o.Choices(mounting=mounting, turn=turn)
    if source is None:
        feed: Feed
        if demo:
            scene = DemoScene(choices.mounted(load_array(array) if array else ARRAY))
            microphones, feed, speaker, turner = (
                scene.array,
                demo_feed(scene),
                None,
                procedure.simulated_turntable(scene),
            )
        else:
            chosen = choose_input(device, describe_array(array) if array else None, channels, rate)
            microphones, feed = choices.mounted(chosen.array_file.array()), Capture(chosen)
            silent = str(output).lower() == "none" and output is not None
            speaker = (
                None if silent else Speaker(signal.PLAYBACK_RATE_HZ, output and find_device(output, "output").name)
            )
            turner = procedure.turntable(turntable) if turntable else None  # type: ignore[assignment]
        _check_out(out, microphones)
        plan = Plan.of(microphones, feed.name, step, o.parse_span(span, "--range", "0-180") if span else None)
        guided = procedure.Procedure(Run.begin(plan, takes, reopen=bool(redo)), feed, speaker, turner)
        guided.redo(redo or [])
        told = procedure.SIMULATED if demo else procedure.INSTRUCTIONS
        say(f"{told}\nTakes are kept in {guided.run.folder}; after Ctrl-C, the same command goes on.")
        _walk(guided, feed)
        train = guided.run.train
    elif array or (source / PLAN_FILE).exists():
        microphones = choices.mounted(load_array(array) if array else Run.open(source).plan.array)
        _check_out(out, microphones)
        train = partial(train_from, source, microphones)
    else:
        raise RtdoaError("Which array made the recordings?", "Give --array a preset or an array file.")
    with progress_bar() as progress:
        calibration, unusable = train(progress)
    if unusable:
        say(f"Left out, for want of a clear onset: {', '.join(path.name for path in unusable)}")
    _conclude(calibration, out, plot)


def _check_out(out: Path | None, array: MicArray) -> None:
    """An earlier calibration of the same array gives way, as after --redo."""
    if out:
        storage.check_free(out, b'"rtdoa calibration"', storage.encode(array.positions), storage.encode(array.name))


def _plot_beside(calibration: Path) -> Path:
    return calibration.with_name(f"{calibration.stem}-errors.png")


def _walk(guided: procedure.Procedure, feed: Feed) -> None:
    def show(prompt: procedure.Prompt) -> None:
        say(f"[{prompt.done + 1}/{prompt.total}] Turn to {prompt.azimuth_deg:g}°  {prompt.fault}".strip())

    with feed:
        guided.walk(show)


def _conclude(calibration: Calibration, out: Path | None, plot: Path | None) -> None:
    lines = [
        f"Mean error at angles left out: {calibration.before_deg:.2f}° before, {calibration.after_deg:.2f}° after."
    ]
    if out:
        calibration.save(out)
        lines.append(f"Saved as {out}; use it with --calibration.")
    elif calibration.helps:
        out = calibration.activate()
        lines.append(f"It is now active for this array, and kept in {out}")
    if not calibration.helps:
        lines.append("It is no better than the bare geometry, so it is not made active.")
    results().print("\n".join(lines), soft_wrap=True)
    if plot := plot or (out and _plot_beside(out)):
        plot_calibration(calibration, plot)
        results().print(f"Error by angle: {plot}", soft_wrap=True)
