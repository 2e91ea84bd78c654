"""From what the checks found to what the localizer should do about it."""

from dataclasses import dataclass
from functools import cached_property

from rtdoa.arrays.geometry import MicArray
from rtdoa.errors import RtdoaError
from rtdoa.health import findings
from rtdoa.health.copies import CopyWatch
from rtdoa.health.findings import Finding, Kind
from rtdoa.health.layout import Layout
from rtdoa.health.microphones import MicrophoneWatch

STEEPEST_LINE_DEG = 35.0  # a talker 15 degrees off the level then reads 10 degrees aside


@dataclass(frozen=True)
class Health:
    findings: tuple[Finding, ...] = ()
    left_out: tuple[int, ...] = ()  # channels
    doubtful: bool = False  # the bearings may be wrong, however clear they seem
    too_few_left: bool = False  # too few microphones are left for any bearing

    @property
    def outcome(self) -> str:
        if self.too_few_left:
            return "Too few microphones work to give a bearing."
        going_on = f"Going on without {findings.listed(self.left_out)}." if self.left_out else ""
        return f"{going_on} {'Bearings may be wrong, so their confidence is held low.' * self.doubtful}".strip()

    def __str__(self) -> str:
        return self._sentences

    @cached_property
    def _sentences(self) -> str:  # asked for after every live report
        return " ".join([*map(str, self.findings), self.outcome]).strip()


def assess(
    array: MicArray, microphones: MicrophoneWatch, copies: CopyWatch, layout: Layout | None, spare_channels: bool
) -> Health:
    def channels(some: list[int]) -> list[int]:
        return [array.channels[microphone] for microphone in some]

    if copies.all_one:
        return Health((findings.ONE_SIGNAL if len(array) > 2 else findings.PROCESSED_STEREO,), doubtful=True)
    bad = microphones.bad
    by_kind: dict[Kind, list[int]] = {kind: sorted(m for m in bad if bad[m] == kind) for kind in bad.values()}
    by_kind["clipping"] = [microphone for microphone in microphones.clipping if microphone not in bad]
    of_channels = [findings.of_microphones(kind, channels(some)) for kind, some in by_kind.items() if some]
    if copies.groups:
        of_channels.append(findings.duplicated(list(map(channels, copies.groups))))
    of_layout = _of_layout(array, layout) if layout else []
    if (slope_deg := array.coverage.slope_deg) > STEEPEST_LINE_DEG:
        of_layout.append(findings.steep(slope_deg))
    found = (*of_channels, *of_layout)

    spare = len(array) - len(bad) - array.fewest_working
    needed = by_kind.get("muffled", []) if spare < 0 else []  # a doubtful bearing is better than none
    copied, guessed = _copied(copies, spare)
    left_out = tuple(channels(sorted({*bad, *copied}.difference(needed))))
    if len(array) - len(left_out) < array.fewest_working:
        return Health(found, left_out, too_few_left=True)
    try:
        rest = array.without(left_out)
    except RtdoaError:
        return Health(found, left_out, too_few_left=True)
    # A processed channel at one end, with others to spare, is the mark of a channel map that is off by one.
    at_an_end = {min(array.channels), max(array.channels)}.intersection(channels(by_kind.get("processed", [])))
    shifted = spare_channels and bool(at_an_end)
    return Health(found, left_out, bool(of_layout or needed) or guessed or shifted or _mirrors_more(rest, array))


def _of_layout(array: MicArray, layout: Layout) -> list[Finding]:
    if layout.order:
        return [findings.out_of_order([array.channels[microphone] for microphone in layout.order])]
    if layout.scale and not (array.correction or array.measured):  # those have measured the true size
        return [findings.out_of_scale(layout.scale, array.aperture_m)]
    return [findings.MISSHAPEN] * layout.misshapen


def _copied(copies: CopyWatch, spare: int) -> tuple[list[int], bool]:
    """The microphones to leave out for being copies, and whether that rests on a guess."""
    if copies.copy is not None:
        return [copies.copy], False
    suspects = [microphone for group in copies.groups for microphone in group]
    if not suspects or len(suspects) <= spare:
        return suspects, False
    return suspects[1:] if len(suspects) == 2 else [], True  # the later channel is the likelier copy


def _mirrors_more(rest: MicArray, whole: MicArray) -> bool:
    """Whether the rest has flattened into a line or a tilted plane, which takes a source for its mirror image."""
    left = rest.coverage
    return left.dimensions < whole.coverage.dimensions and (left.has_height or left.dimensions == 1)
