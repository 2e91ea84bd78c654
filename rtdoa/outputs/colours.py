"""A colour for each source."""

# Okabe and Ito's set, which stays distinct under the common colour blindnesses, with grey in place of black.
SOURCE_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#C9BC1F", "#999999")


def source_colour(source_id: int) -> str:
    return SOURCE_COLOURS[(source_id - 1) % len(SOURCE_COLOURS)]
