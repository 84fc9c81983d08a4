"""Recognise the calls that read the current time, which an export cannot do."""

import datetime
import time
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.columns import leaves
from treeport.importers.tracing.symbolic.dates import means_now

_CLASSES = (datetime.date, pd.Period)
_METHODS = ("now", "today", "utcnow")
_PARSERS = (pd.Timestamp, pd.Period, pd.to_datetime, pd.date_range, np.datetime64)
_TAKE_A_TIME = (time.localtime, time.gmtime, time.ctime, time.asctime)


def reads_clock(function: Any, args: Any, kwargs: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, _CLASSES):
        return function.__name__ in _METHODS
    if function in _PARSERS:
        return any(map(means_now, leaves((args, kwargs))))
    if function is time.strftime:
        return len(args) == 1
    return function in (time.time, time.time_ns) or (function in _TAKE_A_TIME and not args)
