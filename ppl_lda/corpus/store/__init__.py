"""The converted corpus, which stays on disk and is mapped."""
