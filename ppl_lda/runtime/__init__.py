"""Where a model runs: chunks of documents, tables on disk, ranks and devices."""
