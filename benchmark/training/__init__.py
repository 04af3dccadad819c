"""The training harness that all methods share. Any change to its code invalidates earlier runs."""
