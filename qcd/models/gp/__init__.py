"""The Gaussian process, which does nearly all the work of the default model."""
