"""Connections, transactions and migrations."""

import contextlib
import fcntl
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from modgate_core.errors import CoreError, NotFound, Unavailable
from modgate_core.store.tables import organisation

if TYPE_CHECKING:
    Row = sa.Row[*tuple[Any, ...]]
    Select = sa.Select[*tuple[Any, ...]]
else:
    Row, Select = sa.Row, sa.Select

_MIGRATION_LOCK = 0x6D6F6467


class Database:
    def __init__(self, data: Path, url: str | None = None) -> None:
        self._engine = _postgresql(url) if url else _sqlite(data / "core.db")
        self.is_sqlite = not url
        # SQLite takes one writer at a time, and its own way of waiting is to sleep and try again.
        self._writer = threading.Lock() if self.is_sqlite else contextlib.nullcontext()

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._errors(), self._engine.connect() as connection:
            yield connection

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. Do not open one inside another."""
        with self._errors(), self._writer, self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def rows(self, query: sa.Executable) -> list[Row]:
        with self.read() as connection:
            return list(connection.execute(query))

    def row(self, query: sa.Executable) -> Row | None:
        with self.read() as connection:
            return connection.execute(query).first()

    def ping(self) -> None:
        self.row(sa.select(organisation.c.id))

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def holds(self, column: sa.ColumnElement[str], text: str) -> sa.ColumnElement[bool]:
        """Whether the text is part of the column's. Unlike LIKE, this has no wildcards and no limit on length."""
        position = sa.func.instr if self.is_sqlite else sa.func.strpos
        return position(column, sa.literal(text, column.type)) > 0

    def insert_many(self, connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """On PostgreSQL by COPY, which is much quicker than that many INSERTs."""
        if not rows:
            return
        if self.is_sqlite:
            connection.execute(table.insert(), rows)
            return
        dialect = connection.dialect
        encoders = {name: table.c[name].type.bind_processor(dialect) for name in rows[0]}
        statement = f"COPY {table.name} ({', '.join(map(dialect.identifier_preparer.quote, encoders))}) FROM STDIN"
        driver: Any = connection.connection.driver_connection
        try:
            with driver.cursor() as cursor, cursor.copy(statement) as copy:
                for row in rows:
                    copy.write_row([encode(row[name]) if encode else row[name] for name, encode in encoders.items()])
        except dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from None

    def migrate(self) -> None:
        """Bring the schema up to date. Replicas that start together take turns."""
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "modgate_core.store:migrations")
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise CoreError("The database was last used by a newer modgate. Upgrade this one.") from None

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OverflowError, sa.exc.DataError):
            raise NotFound("That number is out of range.") from None
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise
        except (sa.exc.DatabaseError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"Core cannot use its database: {cause}") from None


def _sqlite(path: Path) -> sa.Engine:
    # Never open a file that exists: closing it would drop the locks that SQLite holds on it in this process.
    with contextlib.suppress(OSError):
        path.touch(mode=0o600, exist_ok=False)
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(
        url, connect_args={"timeout": 30, "isolation_level": None}, pool_size=8, max_overflow=-1, hide_parameters=True
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # FULL, because a receipt or a revocation must outlive a power cut. On macOS that also takes `fullfsync`.
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")

    @sa.event.listens_for(engine, "first_connect")
    def use_wal(connection: Any, _: object) -> None:
        # Two processes that both try this on a new file do not wait for each other; one just fails.
        with open(path.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            connection.execute("PRAGMA journal_mode = WAL")

    return engine


def _postgresql(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
        if parsed.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError
        return sa.create_engine(
            parsed.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10},
            pool_pre_ping=True,
            pool_size=10,
            hide_parameters=True,
        )
    except (sa.exc.ArgumentError, ValueError):
        raise CoreError("The database URL must look like postgresql://USER@HOST/NAME. For SQLite, give none.") from None
    except ImportError:
        raise CoreError("PostgreSQL needs its driver: pip install 'modgate[postgres]'") from None
