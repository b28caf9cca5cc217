"""One reader for both models."""

from typing import Any

import numpy as np
import pandas as pd

from stretto.durations import Duration, parse_duration
from stretto.events import Events


def read_events(
    source: Any,
    *,
    bin: Duration | None = None,
    length: Duration | None = None,
    with_process: bool = False,
    **names: Any,
) -> Events:
    """Bin the events of a CSV file or DataFrame."""
    if isinstance(source, Events):
        return source
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    table = table.rename(columns={v: k for k, v in names.items() if isinstance(v, str)})
    width = float(parse_duration(bin or 1, "bin", False))
    rows = pd.DataFrame({"bin": np.floor(table["time"].to_numpy() / width + 1e-9).astype(np.int64)})
    rows["count"] = table["count"].to_numpy() if "count" in table else 1
    labels: dict[str, Any] = {"process": None}
    keys = ["document", "bin", *(["process"] if with_process else []), "word"]
    for key in set(keys) - {"bin"}:
        column = table[key] if key in table else pd.Series(np.zeros(len(table), dtype=int))
        rows[key], labels[key] = pd.factorize(column, sort=True)
    rows = rows.groupby(keys, as_index=False).sum()
    origins = rows.groupby("document")["bin"].min().to_numpy()
    rows["bin"] -= origins[rows["document"]]
    return Events(
        **{key: rows[key].to_numpy(np.int64, copy=True) for key in rows},
        documents=labels["document"],
        words=labels["word"],
        processes=labels["process"],
        spans=rows.groupby("document")["bin"].max().to_numpy() + 1,
        origins=origins,
        width=width,
    )
