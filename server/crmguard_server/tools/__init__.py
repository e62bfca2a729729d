"""The tools. Each is one declaration and one short function; `instances.py` lists them."""
