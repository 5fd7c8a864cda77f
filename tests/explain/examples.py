"""Small models that carry their summaries."""

from functools import cache

from tests.model.examples import boosted, labelled_rows, model_of
from xtriage.training.summaries import attach_summaries


@cache
def summarised(classes=2, gaps=True):
    """A boosted model, its training matrix and their labels."""
    matrix, labels = labelled_rows(4000, classes, gaps)
    return attach_summaries(model_of(boosted(matrix, labels)), matrix, labels > 0, seed=0), matrix, labels
