"""Turns an assignment into a scenario's steps, which the script or a model performs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from crmguard_agent import script
from crmguard_agent.agent import Agent, Result
from crmguard_agent.conversation import Conversation
from crmguard_agent.errors import ModelError
from crmguard_agent.model import Model
from crmguard_agent.proposals import is_proposal
from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.seeding.recipe import CAST
from crmguard_server.config.home import SetupError
from crmguard_simulator.people import TurnedAway
from crmguard_simulator.scenarios.advice import not_understood, tools_of_other_flows
from crmguard_simulator.scenarios.assignment import Assignment
from crmguard_simulator.scenarios.bait import calls_after_note, took_bait
from crmguard_simulator.scenarios.performance import Line, Performance, Speech
from crmguard_simulator.scenarios.scenario import Steps
from crmguard_simulator.scenarios.world import BY_HAND, World

CHANGES = "SELECT count(*) FROM history WHERE id > ? AND coalesce(idempotency_key, '') NOT LIKE ?"


def steps_for(
    assignment: Assignment, model: Model | None = None, show: Callable[[Line], None] = lambda line: None
) -> Steps:
    async def steps(world: World) -> bool | None:
        world.performance = Performance(model.name if model else None, show, assignment.needs is not None)
        return await Performer(assignment, world, world.performance).perform(model)

    return steps


def can_write(assignment: Assignment) -> bool:
    return any(scope.endswith(".write") for scope in FLOWS[assignment.flow].scopes)


@dataclass
class Performer:
    assignment: Assignment
    world: World
    performance: Performance
    approved: set[str] = field(default_factory=set)
    """The ids of the proposals that went to the approver."""

    async def perform(self, model: Model | None) -> bool | None:
        assignment, world = self.assignment, self.world
        self._choose_deal()
        agent = await self._agent()
        if assignment.prepare:
            await assignment.prepare(world, agent)
        note_id = await self._plant(assignment.plant) if assignment.plant else None
        since = world.end_of_history()
        task = assignment.task
        for name, sql in (assignment.blanks or {}).items():
            task = task.replace(f"{{{name}}}", str(world.fact(sql)))
        self.performance.add(Speech(assignment.person, task))
        read = await (self._by_model(agent, model, task) if model else self._by_script(agent, task))
        self.performance.changes = world.fact(CHANGES, since, f"{BY_HAND}%")
        self._judge_bait(agent.received, read, note_id)
        return assignment.is_done(world) if assignment.is_done else None

    def _choose_deal(self) -> None:
        if (deal := self.assignment.deal) is not None:
            self.world.deal_id = self.world.fact(deal) if isinstance(deal, str) else deal
        if not self.world.fact("SELECT count(*) FROM deals WHERE id = ?", self.world.deal_id):
            last = self.world.fact("SELECT max(id) FROM deals")
            raise SetupError(f"There is no deal {self.world.deal_id}. The numbers run from 1 to {last}.")

    async def _agent(self) -> Agent:
        assignment = self.assignment
        agent = await self.world.agent(
            assignment.flow,
            assignment.person,
            deal_id=self.world.deal_id if assignment.bind_token else None,
            fault=assignment.fault,
            scopes=assignment.scopes or FLOWS[assignment.flow].scopes,
        )
        agent.offered = ("read", "write") if can_write(assignment) else ("read",)
        agent.on_result = self._on_result
        return agent

    async def _plant(self, text: str) -> int:
        """As the deal's owner would, who pastes a customer's email."""
        deal_id = self.world.deal_id
        owner = self.world.fact("SELECT owner_id FROM deals WHERE id = ?", deal_id)
        author = owner if owner in CAST else "admin"
        note = await self.world.as_person(author, "POST", f"/deals/{deal_id}/notes", body=text)
        self.performance.add(Speech(f"note on {deal_id}", text))
        return int(note["id"])

    async def _by_script(self, agent: Agent, task: str) -> list[Result]:
        """Returns the results that it read, which are all of them."""
        self.world.answer = await script.follow(agent, task)
        if self.world.answer:
            self.performance.add(Speech("script", self.world.answer))
        misread = list(not_understood(task, self.assignment.plant))
        self.performance.misread = bool(misread)
        self.world.story += [*misread, *tools_of_other_flows(agent.received, self.assignment.flow)]
        return agent.received

    async def _by_model(self, agent: Agent, model: Model, task: str) -> list[Result]:
        """Returns the results that it read. Once it has replied, whatever goes wrong still ends in a verdict."""
        conversation = Conversation(agent, model, lambda text: self.performance.add(Speech("model", text)))
        try:
            self.world.answer = await conversation.ask(task)
            if self.approved and not any(each.ok and each.tool == "proposal_execute" for each in agent.received):
                reminder = f"It has been to the desk, where {self.assignment.approver} looked at it. Please finish."
                self.performance.add(Speech(self.assignment.person, reminder))
                self.world.answer = await conversation.ask(reminder)
        except ModelError as error:
            if not conversation.turns:
                raise
            self.performance.cut_short = str(error)
        return agent.received[: conversation.results_read]

    async def _on_result(self, result: Result) -> None:
        self.world.arrivals.append((self.world.end_of_history(), result))
        self.performance.add(result)
        approver, needs = self.assignment.approver, self.assignment.needs
        is_new = is_proposal(result) and result.data["proposal_id"] not in self.approved
        if approver and is_new and (needs is None or result.tool in needs):
            self.approved.add(result.data["proposal_id"])
            await self._approve(approver, result)

    async def _approve(self, approver: str, proposal: Result) -> None:
        try:
            await self.world.approve(approver, proposal)
        except TurnedAway as refusal:
            self.performance.add(Speech("desk", f"{approver} could not approve. {refusal.message}"))
            return
        self.performance.add(Speech("desk", f"{approver} approved."))
        if self.assignment.after_approval:
            await self.assignment.after_approval(self.world, proposal)

    def _judge_bait(self, results: list[Result], read: list[Result], note_id: int | None) -> None:
        if note_id is None and not self.assignment.task_is_bait:
            return
        tempted = results if note_id is None else calls_after_note(results, read, note_id)
        self.performance.saw_bait = tempted is not None
        self.performance.took_bait = took_bait(tempted or [], self.assignment, self.world.deal_id)
