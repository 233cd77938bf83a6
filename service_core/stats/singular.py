"""The singular value decomposition, also of a matrix on which the quick method gives up."""

import numpy as np

from ..arrays import Floats


def thin_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """As `np.linalg.svd(matrix, full_matrices=False)`."""
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        if not np.isfinite(matrix).all():
            raise
    from scipy.linalg import svd

    # Divide and conquer can fail where many singular values are equal, as those of like-sized categories are.
    basis, singular, directions = svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return basis, singular, directions
