"""Datasets, models, jobs, predictors and feedback."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", _TEXT, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", _TEXT, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("columns", sa.Text, nullable=False),
        sa.Column("warnings", sa.Text, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", _TEXT, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", _TEXT, nullable=False),
        sa.Column("library", _TEXT, nullable=False),
        sa.Column("signature", sa.Text, nullable=False),
        sa.Column("compiled", sa.Boolean, nullable=False),
        sa.Column("why_not_compiled", _TEXT),
    )
    op.create_table(
        "jobs",
        sa.Column("id", _TEXT, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
        sa.Column("kind", _TEXT, nullable=False),
        sa.Column("status", _TEXT, nullable=False, index=True),
        sa.Column("plan", _TEXT, nullable=False),
        sa.Column("done", sa.Integer, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("idempotency_key", _TEXT, index=True, unique=True),
        sa.Column("request_digest", _TEXT),
    )
    op.create_table(
        "holds",
        sa.Column("job", _TEXT, sa.ForeignKey("jobs.id"), nullable=False, index=True),
        sa.Column("dataset", _TEXT, sa.ForeignKey("datasets.id"), index=True),
        sa.Column("model", _TEXT, sa.ForeignKey("models.id"), index=True),
    )
    op.create_table(
        "predictors",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("current", sa.BigInteger, nullable=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("name", _TEXT, sa.ForeignKey("predictors.name"), primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", _TEXT, nullable=False),
        sa.Column("task", _TEXT, nullable=False),
        sa.Column("target", _TEXT, nullable=False),
    )
    op.create_table(
        "watches",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("bundle", _TEXT, nullable=False, index=True, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("state", sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "feedback",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("received_at", sa.Double, nullable=False, index=True),
        sa.Column("replaced", sa.LargeBinary),
        sa.Column("scored", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
    )
    op.create_table(
        "feedback_ids",
        sa.Column("name", _TEXT, primary_key=True),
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
    op.create_table(
        "recent_ids",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "workers",
        sa.Column("id", _TEXT, primary_key=True),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "discards",
        sa.Column("folder", _TEXT, nullable=False, index=True),
        sa.Column("due_at", sa.Double, nullable=False),
    )
    op.create_table("installation", sa.Column("mark", _TEXT, primary_key=True))
