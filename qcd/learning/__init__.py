"""Training, retraining, and what people do to model versions."""
