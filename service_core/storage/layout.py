"""The database's tables. A change here needs a migration; a test compares the two."""

import secrets
import time
from datetime import UTC, datetime

import sqlalchemy as sa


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
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", sa.Text, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("columns", sa.JSON, nullable=False),
    sa.Column("warnings", sa.JSON, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", sa.Text, nullable=False),
    sa.Column("library", sa.Text, nullable=False),
    sa.Column("signature", sa.JSON, nullable=False),
    sa.Column("compiled", sa.Boolean, nullable=False),
    sa.Column("why_not_compiled", sa.Text),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("plan", sa.Text, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("result", sa.JSON),
    sa.Column("error", sa.JSON),
    sa.Column("idempotency_key", sa.Text, index=True, unique=True),
    sa.Column("request_digest", sa.Text),
)

# What an unfinished job reads. The foreign keys keep it from being deleted under the job.
holds = sa.Table(
    "holds",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), nullable=False, index=True),
    sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id"), index=True),
    sa.Column("model", sa.Text, sa.ForeignKey("models.id"), index=True),
)

predictors = sa.Table(
    "predictors",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("current", sa.Integer, nullable=False),
    sa.Column("latest", sa.Integer, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("predictors.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("blob", sa.Text, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
)

# A version's running state. Feedback locks this row before it reads anything.
watches = sa.Table(
    "watches",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("bundle", sa.Text, nullable=False, index=True, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("state", sa.LargeBinary),
    sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"),
)

# One record for each batch. `replaced` has the adaptive thresholds that were served until it came.
feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("received_at", Moment, nullable=False, index=True),
    sa.Column("replaced", sa.LargeBinary),
    sa.Column("scored", sa.LargeBinary, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
)

feedback_ids = sa.Table(
    "feedback_ids",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.ForeignKeyConstraint(
        ["name", "version", "revision"],
        ["feedback.name", "feedback.version", "feedback.revision"],
        ondelete="CASCADE",
    ),
    sa.Index("ix_feedback_ids_batch", "name", "version", "revision"),
    sqlite_with_rowid=False,
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen_at", Moment, nullable=False),
)
