"""Alembic runs this file, on the connection that `upgrade` was given."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="hub_version")
context.run_migrations()
