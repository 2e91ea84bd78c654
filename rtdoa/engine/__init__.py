"""The threads that carry audio from an input to the localizer, the recorder and the speakers."""
