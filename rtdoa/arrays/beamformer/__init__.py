"""The sound of one direction: as it arrives (`causal`), or from a recording, which does better (`separator`)."""
