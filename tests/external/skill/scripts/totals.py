from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal


@dataclass(order=True)
class Total:
    region: str
    amount: Decimal


def by_region(rows):
    sums = defaultdict(Decimal)
    for row in rows:
        sums[row["region"]] += Decimal(row["amount"])
    return sorted(Total(*item) for item in sums.items())
