"""Alembic runs this for `Database.migrate`, inside that method's transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
