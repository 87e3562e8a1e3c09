"""Documents whose covariates have gaps, as a survey's often do. They can be fitted, but not regressed."""

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.columns import require_column, with_meaning
from ppl_lda.corpus.metadata.formulas import columns_of


def complete_rows(metadata: pd.DataFrame, formula: str | None, *columns: str | None, drop_missing: bool) -> np.ndarray:
    """Which documents have a value in each of the formula's columns, and in the others. All must, unless dropped."""
    in_formula = () if formula is None else columns_of(formula)
    is_complete = np.ones(len(metadata), bool)
    for name in (*in_formula, *(column for column in columns if isinstance(column, str))):
        values = with_meaning(require_column(metadata, name))
        is_missing = (values.isna() | (values.astype(str).str.strip() == "")).to_numpy()
        if is_missing.any() and not drop_missing:
            raise ValueError(
                f"The covariate {name!r} is missing for document {metadata.index[is_missing][0]}. "
                "Fill it in, or leave such documents out with drop_missing=True (--drop-missing)."
            )
        is_complete &= ~is_missing
        if not is_complete.any():
            raise ValueError(f"No document is left once those that lack {name!r} are dropped.")
    return is_complete
