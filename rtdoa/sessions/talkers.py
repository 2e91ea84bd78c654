"""What a user has said of the sources: their names, which are one talker, and which to hide."""

import re
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from rtdoa.outputs.turns import PAUSE_S, Turn, in_order
from rtdoa.report import Report, Source

LONGEST_NAME = 80


class Talkers(msgspec.Struct, frozen=True):
    """By the sources' ids. An edit gives a new one, so any thread may read it. These fields are a stored format."""

    names: dict[int, str] = {}
    merged: dict[int, int] = {}  # each id that is reported as another
    hidden: frozenset[int] = frozenset()

    @property
    def ids(self) -> set[int]:
        """Of which anything is said."""
        return {*self.names, *self.merged, *self.merged.values(), *self.hidden}

    def with_name(self, key: int, name: str) -> Talkers:
        """An empty name removes it, and another talker's merges the two."""
        name = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", name).strip()[:LONGEST_NAME]
        names = {other: text for other, text in self.names.items() if other != key}
        for other, text in names.items():
            if text == name:
                return self.with_merge(key, other)
        return msgspec.structs.replace(self, names=names | {key: name} if name else names)

    def with_merge(self, key: int, into: int) -> Talkers:
        """The two take the id `into`, and its name if it has one."""
        if (into := self.merged.get(into, into)) == key:
            return self
        merged = {part: into if whole == key else whole for part, whole in self.merged.items()} | {key: into}
        names = {other: text for other, text in self.names.items() if other != key}
        return Talkers({into: self.names[key]} | names if key in self.names else names, merged, self.hidden - {key})

    def with_split(self, key: int) -> Talkers:
        return msgspec.structs.replace(
            self, merged={part: whole for part, whole in self.merged.items() if whole != key}
        )

    def with_hidden(self, key: int, hidden: bool) -> Talkers:
        return msgspec.structs.replace(self, hidden=self.hidden | {key} if hidden else self.hidden - {key})

    def label(self, key: int) -> str:
        return self.names.get(key, f"Source {key}")

    def apply(self, report: Report) -> Report:
        """A hidden source stays among the unwanted, as it still interferes. Of a merged pair, the surer is shown."""
        if not (self.names or self.merged or self.hidden):
            return report
        surest: dict[int, Source] = {}
        for source in sorted(report.sources, key=lambda source: source.confidence):
            key = self.merged.get(source.id, source.id)
            surest[key] = msgspec.structs.replace(source, id=key, name=self.names.get(key))
        shown = [surest[key] for key in sorted(surest) if key not in self.hidden]
        return replace(report, sources=shown, unwanted=report.unwanted + [surest[k] for k in self.hidden & set(surest)])

    def apply_to_turns(self, turns: Iterable[Turn]) -> list[Turn]:
        """For when the reports are gone. Turns that now run into each other become one. Hidden talkers' are kept."""
        joined: list[Turn] = []
        newest: dict[int, int] = {}
        for turn in in_order(turns):
            key = self.merged.get(turn.id, turn.id)
            if (at := newest.get(key)) is not None and turn.start_s - joined[at].stop_s <= PAUSE_S:
                longer = max(joined[at], turn, key=lambda each: each.duration_s)
                turn = longer._replace(start_s=joined[at].start_s, stop_s=max(joined[at].stop_s, turn.stop_s))
            else:
                at = newest[key] = len(joined)
                joined.append(turn)
            joined[at] = turn._replace(id=key, name=self.names.get(key))
        return joined
