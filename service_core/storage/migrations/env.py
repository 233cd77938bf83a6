"""Alembic runs this file; `Store.migrate` hands it the open transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
