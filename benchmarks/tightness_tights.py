"""conformal-tights in its own interpreter: answers each pickled problem on stdin, until that closes."""

import pickle
import sys
import time

import numpy as np
import pandas as pd
from conformal_tights import ConformalCoherentQuantileRegressor
from threadpoolctl import threadpool_limits


def answer(known, truths, new, categorical, confidence, seed):
    levels = {
        column: pd.CategoricalDtype(range(int(np.nanmax(known[:, column])) + 1))
        for column in np.flatnonzero(categorical)
    }
    known, new = (pd.DataFrame(rows).astype(levels) for rows in (known, new))
    began = time.process_time()
    model = ConformalCoherentQuantileRegressor(random_state=seed).fit(known, truths)
    # It calibrates when first asked.
    model.predict_interval(known[:1], coverage=confidence)
    seconds = time.process_time() - began
    return model.predict(new).to_numpy(), model.predict_interval(new, coverage=confidence).to_numpy(), seconds


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    threadpool_limits(1)
    while sys.stdin.buffer.peek(1):
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), replies)
        replies.flush()
