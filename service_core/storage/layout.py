"""The database's tables. A change here needs a migration; a test compares the two."""

import json
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

OWNER = re.compile(r"[a-z]+_[0-9a-f]{23}(\.work)?")
"""The names of the folders of blobs: an id from `new_id`."""


class Text(sa.TypeDecorator[str]):
    """Text that sorts by code point in any database, and may hold NUL, which PostgreSQL's cannot."""

    impl = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\1", "\1\3").replace("\0", "\1\2")

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\1\2", "\0").replace("\1\3", "\1")


class Json(sa.TypeDecorator[Any]):
    """Kept as text, because PostgreSQL's own type refuses an infinite number."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, stored as seconds since 1970 because SQLite forgets time zones."""

    impl = sa.Double
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: float | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


def now() -> datetime:
    return datetime.now(UTC)


def new_id(prefix: str) -> str:
    """An id that sorts by the time it was made, so that it can serve as a list's cursor."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(5)}"


metadata = sa.MetaData()

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", Text, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("columns", Json, nullable=False),
    sa.Column("warnings", Json, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", Text, nullable=False),
    sa.Column("library", Text, nullable=False),
    sa.Column("signature", Json, nullable=False),
    sa.Column("compiled", sa.Boolean, nullable=False),
    sa.Column("why_not_compiled", Text),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("kind", Text, nullable=False),
    sa.Column("status", Text, nullable=False, index=True),
    sa.Column("plan", Text, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("result", Json),
    sa.Column("error", Json),
    sa.Column("idempotency_key", Text, index=True, unique=True),
    sa.Column("request_digest", Text),
)

# What an unfinished job reads. The foreign keys keep it from being deleted under the job.
holds = sa.Table(
    "holds",
    metadata,
    sa.Column("job", Text, sa.ForeignKey("jobs.id"), nullable=False, index=True),
    sa.Column("dataset", Text, sa.ForeignKey("datasets.id"), index=True),
    sa.Column("model", Text, sa.ForeignKey("models.id"), index=True),
)

predictors = sa.Table(
    "predictors",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("current", sa.BigInteger, nullable=False),
    sa.Column("latest", sa.BigInteger, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("name", Text, sa.ForeignKey("predictors.name"), primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", Text, nullable=False),
    sa.Column("task", Text, nullable=False),
    sa.Column("target", Text, nullable=False),
)

# A version's running state. Feedback locks the predictor's name before it reads this.
watches = sa.Table(
    "watches",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("bundle", Text, nullable=False, index=True, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("state", sa.LargeBinary),
    sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"),
)

# One record for each batch. `replaced` has the adaptive thresholds that were served until it came.
feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("received_at", Moment, nullable=False, index=True),
    sa.Column("replaced", sa.LargeBinary),
    sa.Column("scored", sa.LargeBinary, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
)

feedback_ids = sa.Table(
    "feedback_ids",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.ForeignKeyConstraint(
        ["name", "version", "revision"],
        ["feedback.name", "feedback.version", "feedback.revision"],
        ondelete="CASCADE",
    ),
    sa.Index("ix_feedback_ids_batch", "name", "version", "revision"),
    sqlite_with_rowid=False,
)

# On their way to `feedback_ids`.
recent_ids = sa.Table(
    "recent_ids",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
    sqlite_with_rowid=False,
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("seen_at", sa.Double, nullable=False),
)

# Folders of blobs to remove once `due_at` has passed, unless they have an owner by then.
discards = sa.Table(
    "discards",
    metadata,
    sa.Column("folder", Text, nullable=False, index=True),
    sa.Column("due_at", sa.Double, nullable=False),
)

# One record: the key of a blob that only this database's storage has.
installation = sa.Table("installation", metadata, sa.Column("mark", Text, primary_key=True))
