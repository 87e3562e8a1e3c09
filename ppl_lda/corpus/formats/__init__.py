"""Readers and writers of files: texts, tables and counts."""
