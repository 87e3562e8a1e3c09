"""Documents whose density reads their mean z, or their mix."""
