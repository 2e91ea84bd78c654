"""A colour for each source, and for heat."""

# Okabe and Ito's set, which stays distinct under the common colour blindnesses, with grey in place of black.
SOURCE_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#C9BC1F", "#999999")
# From none to full, evenly: red, green, blue and opacity. It grows lighter all the way, so it needs no colour vision.
HEAT = ((60, 20, 130, 0), (130, 30, 130, 110), (215, 60, 70, 165), (250, 150, 30, 195), (255, 245, 170, 215))


def source_colour(source_id: int) -> str:
    return SOURCE_COLOURS[(source_id - 1) % len(SOURCE_COLOURS)]
