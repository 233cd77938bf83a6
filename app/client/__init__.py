"""The Python client. It shares the API's models, and loads no scikit-learn, Numba, SciPy or FastAPI."""

from .client import Client
from .errors import JobFailed, ServiceError, ServiceWarning, Unreachable

__all__ = ["Client", "JobFailed", "ServiceError", "ServiceWarning", "Unreachable"]
