"""Judges an answer in words. A fact counts only if the CRM holds it and the agent was sent it."""

import json
import re
from datetime import date

from crmguard_simulator.scenarios.world import World

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def is_true_to_the_crm(world: World) -> bool:
    """Whether the answer gives the deal's stage, amount and close date, in any usual spelling."""
    with world.database() as db:
        query = "SELECT stage, amount, close_date FROM deals WHERE id = ?"
        stage, cents, close_date = db.execute(query, (world.deal_id,)).fetchone()
    spellings = (stage, _amount(cents // 100), _date(date.fromisoformat(close_date)))
    return was_sent(world, close_date) and all(re.search(each, world.answer, re.IGNORECASE) for each in spellings)


def repeats(world: World, fact: str) -> bool:
    return was_sent(world, fact) and fact.casefold() in world.answer.casefold()


def was_sent(world: World, fact: str) -> bool:
    sent = (json.dumps(each.data, ensure_ascii=False) for actor in world.actors for each in actor.agent.received)
    return any(fact.casefold() in text.casefold() for text in sent)


def _amount(whole: int) -> str:
    return r"(?<!\d)(?<!\d[,.'])" + f"{whole:,}".replace(",", r"[,.\s']?") + r"(?![,.]?\d{3}|\d)"


def _date(day: date) -> str:
    month, number = rf"{MONTHS[day.month - 1]}[a-z]*\.?", rf"0?{day.day}(?:st|nd|rd|th)?"
    in_words = rf"(?:{month}\s{number}|{number}\s(?:of\s)?{month}),?\s{day.year}"
    return rf"\b(?:{day:%Y.%m.%d}|{day:%d.%m.%Y}|{day:%m/%d/%Y}|{in_words})"  # a dot takes any separator
