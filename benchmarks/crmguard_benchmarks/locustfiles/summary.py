"""The everyday flow: one deal and its notes."""

from locust import task

from crmguard_benchmarks.load.user import Agent


class Summarizer(Agent):
    @task
    def summary(self) -> None:
        self.summarize()
