"""The experiments of the SESP paper, for `qcd evaluate`."""
