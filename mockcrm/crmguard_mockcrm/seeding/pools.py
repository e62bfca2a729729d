"""Names, places and numbers in one locale. Faker fills small pools: calling it for each row is far slower."""

import random
import unicodedata

from faker import Faker

from crmguard_mockcrm.seeding.recipe import Recipe

_NIP_WEIGHTS = (6, 5, 7, 2, 3, 4, 5, 6, 7)
_US_AREA_CODES = (202, 206, 212, 303, 305, 312, 404, 415, 503, 512, 602, 617, 702, 713, 718, 808, 919)


class Pools:
    def __init__(self, recipe: Recipe, rng: random.Random) -> None:
        fake = Faker(recipe.locale)
        fake.seed_instance(recipe.seed)
        self._rng = rng
        self._polish = recipe.locale == "pl_PL"
        self.currency = "PLN" if self._polish else "USD"
        size = min(max(recipe.deals // 10, 100), 5_000)
        people = [f"{fake.first_name_female()} {fake.last_name_female()}" for _ in range(size)]
        people += [f"{fake.first_name_male()} {fake.last_name_male()}" for _ in range(size)]
        self.people = [(name, _slug(name, ".")) for name in people]
        companies = [fake.company() for _ in range(size)]
        self.companies = [(name, f"{_slug(name, '-')[:14].rstrip('-')}.example.com") for name in companies]
        self.cities: list[str] = [fake.city() for _ in range(100)]
        self.streets: list[str] = [fake.street_address() for _ in range(size)]
        self.regions: list[str] = [fake.administrative_unit().title() for _ in range(50)]

    def phone(self) -> str:
        n = int(self._rng.random() * 400_000_000)
        if self._polish:
            return f"+48 {500 + n // 1_000_000} {n // 1000 % 1000:03} {n % 1000:03}"
        # 555-0100 to 555-0199 are reserved for fiction.
        return f"+1 {_US_AREA_CODES[n % len(_US_AREA_CODES)]}-555-01{n // 100 % 100:02}"

    def tax_id(self) -> str:
        """A Polish NIP with a valid check digit, or a US EIN with an assigned prefix."""
        if not self._polish:
            return f"{self._rng.randint(50, 68)}-{self._rng.randrange(10**7):07}"
        while True:
            digits = f"{self._rng.randint(521, 527)}{self._rng.randrange(10**6):06}"
            check = sum(int(digit) * weight for digit, weight in zip(digits, _NIP_WEIGHTS, strict=True)) % 11
            if check < 10:
                return f"{digits}{check}"


def _slug(name: str, separator: str) -> str:
    plain = unicodedata.normalize("NFKD", name.lower().replace("ł", "l")).encode("ascii", "ignore").decode()
    return separator.join("".join(char if char.isalpha() else " " for char in plain).split())
