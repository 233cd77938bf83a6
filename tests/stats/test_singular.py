import numpy as np
import pytest
from numpy.testing import assert_allclose

from service_core.stats.singular import thin_svd


def test_a_matrix_is_decomposed_even_if_numpy_gives_up_unless_it_is_not_finite(monkeypatch):
    def give_up(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    matrix = np.random.default_rng(0).normal(size=(9, 4))
    expected = np.linalg.svd(matrix, compute_uv=False)
    monkeypatch.setattr(np.linalg, "svd", give_up)
    basis, singular, directions = thin_svd(matrix)
    assert_allclose(singular, expected)
    assert_allclose(basis * singular @ directions, matrix)
    with pytest.raises(np.linalg.LinAlgError):
        thin_svd(matrix * np.nan)
