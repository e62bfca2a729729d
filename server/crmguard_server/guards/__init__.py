"""One file for each guard. Its first line names the failure that it prevents; `pipeline.py` sets the order."""
