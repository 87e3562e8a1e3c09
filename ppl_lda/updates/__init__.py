"""One formula to a file, each over a graph that is bound to a batch. Engines choose when they run."""
