"""Who holds a sound card. ALSA does not share one, and PortAudio leaves a busy card out of its list."""

import os
import re
from contextlib import suppress
from pathlib import Path


def holders(proc: Path = Path("/proc")) -> str:
    """A sentence for each input that another program has open. Only Linux says, so elsewhere there are none."""
    sentences = []
    for status in sorted(proc.glob("asound/card*/pcm*c/sub*/status")):
        with suppress(OSError):  # it may end at any moment
            if (owner := re.search(r"owner_pid\s*: (\d+)", status.read_text())) and int(owner[1]) != os.getpid():
                card, program = (
                    path.read_text().strip() for path in (status.parents[2] / "id", proc / owner[1] / "comm")
                )
                sentences.append(f" The card {card} is busy: {program} (process {owner[1]}) has it open.")
    return "".join(sentences)
