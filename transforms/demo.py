"""Seeded, made-up data for the demo: a telephone company's customers and a shop's purchases."""

from datetime import date, datetime

import numpy as np
import polars as pl

from liftmark.transforms.models.call_list import held_back

CUSTOMERS = 6000
NEXT_MONTH_CUSTOMERS = 1500
UNLABELLED_SHARE = 0.05
SHOPPERS = 1500
BUYERS = 4000
CALLED_ON, CONTROL_SHARE = date(2025, 12, 1), 0.3

# Each shelf lists its products from the most wanted down, in pairs that go together.
SHELVES = {
    "coffee": "Espresso beans, Burr grinder, Pour-over cone, Paper filters, Moka pot, "
    "Espresso cups, Milk frother, Steel milk jug, Cold brew bottle, Coarse-ground blend",
    "tea": "Green tea, Glass teapot, Breakfast tea, Shortbread, Matcha powder, Bamboo whisk, "
    "Oolong tea, Clay tea cups, Chamomile tea, Wildflower honey",
    "baking": "Bread flour, Dried yeast, Cake tin, Baking paper, Proofing basket, Dough scraper, "
    "Rolling pin, Biscuit cutters, Piping bags, Icing sugar",
    "garden": "Tomato seeds, Potting soil, Hand trowel, Garden gloves, Watering can, Plant food, "
    "Bird feeder, Sunflower hearts, Pruning shears, Garden twine",
    "camping": "Two-person tent, Tent pegs, Sleeping bag, Sleeping mat, Camp stove, Gas canister, "
    "Head torch, AAA batteries, Trail map, Compass",
    "running": "Running shoes, Running socks, Water bottle, Electrolyte tablets, Sports watch, "
    "Heart rate strap, Rain jacket, Reflective vest, Foam roller, Massage ball",
    "drawing": "Sketchbook, Graphite pencils, Watercolour set, Sable brushes, Fountain pen, "
    "Blue-black ink, Stretched canvas, Acrylic paints, Charcoal sticks, Putty eraser",
    "dog": "Dog food, Steel dog bowl, Dog lead, Dog collar, Tennis balls, Ball launcher, "
    "Dog bed, Fleece blanket, Dog shampoo, Grooming brush",
    "baby": "Nappies, Baby wipes, Baby bottle, Bottle brush, Weaning spoons, Cotton bibs, "
    "Bath duck, Hooded towel, Board book, Night light",
    "cycling": "Inner tube, Tyre levers, Front bike light, Rear bike light, Cycle helmet, "
    "Cycling gloves, Chain oil, Chain cleaner, Pannier bag, Luggage rack",
    "pasta": "Spaghetti, Tinned tomatoes, Olive oil, Balsamic vinegar, Parmesan, Cheese grater, "
    "Risotto rice, Dried porcini, Pasta machine, Semolina flour",
    "desk": "Notebook, Gel pens, Keyboard, Wireless mouse, Desk lamp, LED bulb, "
    "Printer paper, Ink cartridge, Laptop stand, USB-C hub",
}
SHELF_SIZE = 10


def customers() -> pl.DataFrame:
    """Past customers with their outcome, and a few current ones whose outcome is blank."""
    return _subscribers(np.random.default_rng(1), CUSTOMERS, first_id=1)


def next_month() -> pl.DataFrame:
    random = np.random.default_rng(2)
    return _subscribers(random, NEXT_MONTH_CUSTOMERS, first_id=CUSTOMERS + 1).drop("churn")


def _subscribers(random: np.random.Generator, count: int, first_id: int) -> pl.DataFrame:
    term = random.choice(3, count, p=[0.52, 0.26, 0.22])
    internet = random.choice(["Fibre", "DSL", "None"], count, p=[0.45, 0.37, 0.18])
    payment = random.choice(["Direct debit", "Card", "Invoice"], count, p=[0.42, 0.33, 0.25])
    tenure = np.clip(random.gamma(1.3 + term, 13), 1, 96).astype(np.int64)
    price = np.select([internet == "Fibre", internet == "DSL"], [82, 55], 24)
    charges = (price * random.lognormal(0, 0.14, count)).round(2)
    calls = random.poisson(np.where(internet == "Fibre", 1.7, 1.1))
    log_odds = (
        np.array([-0.9, -2.0, -3.0])[term]
        + 1.3 * (tenure <= 6)
        - 0.016 * tenure
        + 0.018 * (charges - 60)
        + 0.15 * calls
        + 1.2 * ((calls >= 3) & (term == 0))
        + 0.5 * (payment == "Invoice")
    )
    leaves = random.logistic(size=count) < log_odds
    numbers = range(first_id, first_id + count)
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in numbers],
            "region": random.choice(["North", "South", "East", "West"], count),
            "contract": np.array(["Monthly", "One year", "Two year"])[term],
            "internet": internet,
            "payment": payment,
            "tenure": tenure,
            "monthly_charges": charges,
            "support_calls": calls,
            # No telephone number starts with 000.
            "phone": [f"000-555-{number:04}" for number in numbers],
            "churn": pl.Series(np.where(leaves, "Yes", "No")).scatter(
                np.flatnonzero(random.random(count) < UNLABELLED_SHARE), None
            ),
        }
    )


def orders() -> pl.DataFrame:
    """A year of orders. Customers slow down before they stop, and December's calls win some."""
    random = np.random.default_rng(4)
    ids = pl.Series([f"B{number:05}" for number in range(1, BUYERS + 1)])
    joins = random.integers(-200, 320, BUYERS)
    stops = joins + 20 + random.exponential(300, BUYERS)
    days = np.arange(365)
    rates = random.gamma(5, 0.025, (BUYERS, 1)) * ((stops[:, None] - days) / 45).clip(0, 1)
    has_order = random.random(rates.shape) < rates * (days >= joins[:, None])
    call_day = (CALLED_ON - date(2025, 1, 1)).days
    is_called = ~held_back(ids, CONTROL_SHARE, 0, CALLED_ON) & has_order[:, :call_day].any(axis=1)
    is_won = is_called & (random.random(BUYERS) < 0.4)
    has_order[is_won, call_day + random.integers(1, 25, is_won.sum())] = True
    day, buyer = np.nonzero(has_order.T)
    baskets = random.lognormal(3.4, 0.6, BUYERS)[buyer] * random.lognormal(0, 0.3, len(buyer))
    rows = pl.DataFrame({"customer_id": ids.gather(buyer), "day": day, "total": baskets.round(2)})
    return rows.select(
        "customer_id", ordered_at=date(2025, 1, 1) + pl.duration(days="day"), total="total"
    )


def products() -> pl.DataFrame:
    names = [name for shelf in SHELVES.values() for name in shelf.split(", ")]
    ids = [f"P{number:03}" for number in range(1, len(names) + 1)]
    return pl.DataFrame({"product_id": ids, "product_name": names})


def purchases() -> pl.DataFrame:
    """A year of visits. Each shopper favours two shelves, and often buys both halves of a pair."""
    random = np.random.default_rng(3)
    shoppers = np.repeat(np.arange(SHOPPERS), 2 + random.negative_binomial(2, 0.2, SHOPPERS))
    count = len(shoppers)
    appeal = 1 / np.arange(4, len(SHELVES) + 4)
    favourites = random.choice(len(SHELVES), (SHOPPERS, 2), p=appeal / appeal.sum())
    shelf = np.where(
        random.random(count) < 0.85,
        favourites[shoppers, random.integers(2, size=count)],
        random.integers(len(SHELVES), size=count),
    )
    product = shelf * SHELF_SIZE + (SHELF_SIZE * random.random(count) ** 1.5).astype(np.int64)
    minute = random.integers(365, size=count) * 1440 + random.integers(480, 1320, size=count)
    visits = pl.DataFrame({"shopper": shoppers, "product": product, "minute": minute})
    partners = visits.filter(random.random(count) < 0.35).with_columns(pl.col("product") ^ 1)
    lines = pl.concat([visits, partners]).sort("minute", "shopper", "product")
    return lines.select(
        customer_id="C" + (pl.col("shopper") + 1).cast(pl.String).str.zfill(5),
        product_id=products()["product_id"].gather(lines["product"]),
        quantity=pl.Series(random.geometric(0.7, lines.height)),
        bought_at=datetime(2025, 1, 1) + pl.duration(minutes="minute"),
    )
