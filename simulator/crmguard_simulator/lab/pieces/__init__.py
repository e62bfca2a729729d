"""Puts a student's file in the place of a piece of the real servers."""
