"""Indexing a made-up sheet of 300,000 orders with the defaults, then summing and searching it.

uv run python benchmarks/long_sheet.py
"""

import random
import resource
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from shared import hardware, peak_gb

from holdgaze import Index
from holdgaze.tools.tables.sandbox import sandbox
from holdgaze.tools.tables.schema import relations

ROWS, SEARCHES = 300_000, 20


def write_orders(file):
    chance, total = random.Random(0), Decimal(0)
    with file.open("w") as out:
        print("Order,Date,Customer,Product,Region,Quantity,Amount", file=out)
        for n in range(ROWS):
            total += (amount := Decimal(chance.randrange(100, 500_000)) / 100)
            day = date(2023, 1, 1) + timedelta(chance.randrange(900))
            product = chance.choice(["Oak desk", "Steel shelf", "Desk lamp", "Office chair"])
            region = chance.choice(["North", "South", "East", "West"])
            cells = f"SO-{100_000 + n}", day, f"Customer {chance.randrange(5000)}", product, region
            print(*cells, chance.randrange(1, 40), f"{amount:.2f}", sep=",", file=out)
    return total


def main():
    with TemporaryDirectory() as scratch:
        total = write_orders(file := Path(scratch, "orders.csv"))
        index = Index(Path(scratch, "kb"))
        (report,) = index.sync(file)
        own, reader = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        seconds = sum(each.ru_utime + each.ru_stime for each in (own, reader))
        print(f"{hardware()}: {report.passages:,} passages in {seconds / 60:.1f} CPU minutes")
        print(f"peak memory: {peak_gb():.2f} GB")
        with sandbox(index._store, relations(index._store.tables()), 20) as database:
            print(
                "the sum is exact:",
                database.run("FROM orders SELECT SUM(amount)").rows == [(total,)],
            )
        orders = [f"SO-{100_000 + n}" for n in random.Random(1).sample(range(ROWS), SEARCHES)]
        found = sum(each in index.search(f"What was in order {each}?")[0].text for each in orders)
        print(f"first by its order number: {found} of {SEARCHES}")


if __name__ == "__main__":
    main()
