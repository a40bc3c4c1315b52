"""Turns what a setup.py passes to `setup()` into a warpwheel table, for `warpwheel init`."""
