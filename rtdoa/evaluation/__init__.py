"""Reports against known bearings."""
