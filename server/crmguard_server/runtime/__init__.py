"""What makes a running process: its services, sockets, workers, probes and metrics."""
