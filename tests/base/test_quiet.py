"""A run leaves other threads' warnings as it found them."""

import threading
import warnings

import numpy as np

import statcv


def test_other_threads_warnings_keep_their_own_filters_during_a_run(auto):
    raised = []

    def other_thread():
        warnings.warn("shown", stacklevel=1)
        warnings.warn("hidden", stacklevel=1)
        try:
            warnings.warn("fatal", stacklevel=1)
        except UserWarning as error:
            raised.append(str(error))

    def fit(train):
        thread = threading.Thread(target=other_thread)
        thread.start()
        thread.join()
        warnings.warn("fatal", stacklevel=1)

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "hidden")
        warnings.filterwarnings("error", "fatal")
        statcv.cv("mpg ~ 1", auto, k=2)  # libraries add filters of their own when they are first imported
        before = (list(warnings.filters), warnings.showwarning)
        result = statcv.cv(statcv.custom("mpg ~ 1", fit, lambda _, new: np.zeros(len(new))), auto, k=2)
        assert (warnings.filters, warnings.showwarning) == before
    assert [str(each.message) for each in shown if each.category is UserWarning] == ["shown"] * 3
    assert raised == ["fatal"] * 3
    assert "The fit function warned in every fold: UserWarning: fatal" in result.notes
