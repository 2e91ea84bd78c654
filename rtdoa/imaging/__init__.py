"""Sound as a picture: projections of directions, heat over them, and a camera's pose."""
