"""A start that does not depend on luck: several short runs of LDA, pooled into one set of topics."""
