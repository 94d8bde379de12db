"""A sheet's way from its bytes to the database, which `run`, `ingest` and `check` share."""
