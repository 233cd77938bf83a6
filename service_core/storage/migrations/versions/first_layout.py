"""Datasets, models, jobs, predictors and feedback."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", sa.Text, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("columns", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", sa.Text, nullable=False),
        sa.Column("library", sa.Text, nullable=False),
        sa.Column("signature", sa.JSON, nullable=False),
        sa.Column("compiled", sa.Boolean, nullable=False),
        sa.Column("why_not_compiled", sa.Text),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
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
    op.create_table(
        "holds",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), nullable=False, index=True),
        sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id"), index=True),
        sa.Column("model", sa.Text, sa.ForeignKey("models.id"), index=True),
    )
    op.create_table(
        "predictors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("current", sa.Integer, nullable=False),
        sa.Column("latest", sa.Integer, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("name", sa.Text, sa.ForeignKey("predictors.name"), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("blob", sa.Text, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
    )
    op.create_table(
        "watches",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("bundle", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("state", sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "feedback",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("received_at", sa.Double, nullable=False, index=True),
        sa.Column("replaced", sa.LargeBinary),
        sa.Column("scored", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["name", "version"], ["watches.name", "watches.version"], ondelete="CASCADE"),
    )
    op.create_table(
        "feedback_ids",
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
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
