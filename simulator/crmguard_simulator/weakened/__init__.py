"""Weakened servers, built from the server package's own pieces by leaving one out or swapping in a naive one."""
