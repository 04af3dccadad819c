"""The layouts of the public data sets, on top of the general readers."""
