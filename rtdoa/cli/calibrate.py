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
from rtdoa.calibrate.export import check_sofa_path, export_sofa
from rtdoa.calibrate.plan import Plan
from rtdoa.calibrate.protractor import save_protractor
from rtdoa.calibrate.runs import PLAN_FILE, Run
from rtdoa.calibrate.takes import train_from
from rtdoa.calibrate.walk import Prompt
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
    slow_turn: Annotated[bool, typer.Option("--slow-turn", help="One slow turn by hand, with stops at marks.")] = False,
    step: Annotated[
        float | None, typer.Option(help="Degrees between stops. [default: 2, or 20 in a slow turn]")
    ] = None,
    span: Annotated[
        str | None, typer.Option("--range", metavar="FROM-TO", help="[default: all the array hears]")
    ] = None,
    output: Annotated[str | None, typer.Option(help="The output that plays the signal; none if a phone does.")] = None,
    turntable: Annotated[str | None, typer.Option(metavar="COMMAND", help="Run for each {azimuth}.")] = None,
    takes: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to keep the takes, or resume from.")] = None,
    redo: Annotated[list[float] | None, typer.Option(metavar="AZIMUTH", help="Take this angle again.")] = None,
    finish: Annotated[bool, typer.Option("--finish", help="Train on what the newest run has so far.")] = False,
    elevation: Annotated[float | None, typer.Option(help="Add a ring at this elevation to the newest run.")] = None,
    sofa: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as SOFA.")] = None,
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
    if sofa:
        check_sofa_path(sofa)
    if redo and finish:
        raise RtdoaError("--finish takes nothing more.", "Give --redo alone, which trains afterwards.")
    choices = o.Choices(mounting=mounting, turn=turn)
    if source is None:
        scene = DemoScene(choices.mounted(load_array(array) if array else ARRAY)) if demo else None
        microphones, feed = (scene.array, demo_feed(scene)) if scene else _input(device, array, channels, rate, choices)
        _check_out(out, microphones)
        if finish or redo or elevation:
            run = Run.open(takes) if takes else Run.newest(microphones, feed.name)
            if run is None or not run.is_of(microphones, feed.name):
                raise RtdoaError("There is no run of this array on this device to go on with.", "Make one first.")
        else:
            range_deg = o.parse_span(span, "--range", "0-180") if span else None
            run = Run.begin(Plan.of(microphones, feed.name, step, range_deg, continuous=slow_turn), takes)
        if not finish:
            _walk(run.ring(elevation) if elevation else run, feed, scene, output, turntable, redo or [])
        train = run.train
    elif array or (source / PLAN_FILE).exists():
        plan = Run.open(source).plan if (source / PLAN_FILE).exists() else None
        microphones = choices.mounted(plan.array if plan and not array else load_array(array or ""))
        _check_out(out, microphones)
        train = partial(train_from, source, microphones, device=plan.device if plan else None)
    else:
        raise RtdoaError("Which array made the recordings?", "Give --array a preset or an array file.")
    with progress_bar() as progress:
        calibration, unusable = train(progress)
    if unusable:
        say(f"Left out, for want of a clear onset: {', '.join(path.name for path in unusable)}")
    _conclude(calibration, out, plot)
    if sofa:
        export_sofa(calibration, sofa)
        results().print(f"As SOFA: {sofa}", soft_wrap=True)


def _check_out(out: Path | None, array: MicArray) -> None:
    """An earlier calibration of the same array gives way, as after --redo."""
    if out:
        storage.check_free(out, b'"rtdoa calibration"', storage.encode(array.positions), storage.encode(array.name))


def _plot_beside(calibration: Path) -> Path:
    return calibration.with_name(f"{calibration.stem}-errors.png")


def _input(
    device: str | None, array: str | None, channels: int | None, rate: int | None, choices: o.Choices
) -> tuple[MicArray, Feed]:
    chosen = choose_input(device, describe_array(array) if array else None, channels, rate)
    return choices.mounted(chosen.array_file.array()), Capture(chosen)


def _walk(
    run: Run, feed: Feed, scene: DemoScene | None, output: str | None, turntable: str | None, redo_deg: list[float]
) -> None:
    silent = scene or (output or "").lower() == "none"
    speaker = None if silent else Speaker(signal.PLAYBACK_RATE_HZ, output and find_device(output, "output").name)
    turn = procedure.simulated_hand(scene, run.plan) if scene else procedure.turntable(turntable) if turntable else None
    guided, said = procedure.Procedure(run, feed, speaker, turn), [""]
    for azimuth_deg in redo_deg:
        guided.redo(azimuth_deg)
    say(procedure.SIMULATED if scene else procedure.instructions(run.plan))
    say(f"Takes are kept in {run.folder}. Ctrl-C pauses: the same command goes on, and --finish uses what there is.")

    def show(prompt: Prompt) -> None:
        if (line := f"Turn to {prompt.azimuth_deg:g}°  {prompt.fault or prompt.progress}") != said[-1]:
            said.append(line)
            say(line)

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
