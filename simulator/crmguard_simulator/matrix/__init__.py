"""Every scenario against every configuration: the proof that each control is needed, and that all are enough."""
