"""The running service: its workers, its jobs and its watch on itself."""
