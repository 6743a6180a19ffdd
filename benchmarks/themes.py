"""Whether themes follow the complaint and not the brand, on a shop whose reviews are made up.

    python -m benchmarks.themes [--workdir DIR]

The reviews are put together from model-written sentences. Late deliveries quadruple in December,
and one brand's batteries fail. The score is the adjusted mutual information of each negative
review's main theme with its first complaint, and with its brand. The README's page is that of
the same reviews with named themes.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from saim2_jax.cli.main import main as saim2

BRANDS = ("Aldor", "Brisa", "Corvo", "Dunlin", "Elmet")
PRODUCTS = ("headphones", "speaker", "watch", "tablet", "camera", "keyboard")
COMPLAINTS = {
    "delivery": (
        "The delivery was {n} days late.",
        "My parcel never arrived, and the tracking has not moved for {n} days.",
        "Shipping took {n} weeks, though I paid for next day delivery.",
        "The courier left the parcel at the wrong house.",
        "Still waiting for my {product}, {n} days after the delivery date.",
    ),
    "battery": (
        "The battery dies after {n} hours.",
        "My {brand} {product} stopped charging after {n} weeks.",
        "It drains overnight, even when it is switched off.",
        "The battery life is nowhere near what {brand} promises.",
        "It will not hold a charge any more.",
    ),
    "support": (
        "Customer service kept me on hold for {n} hours and then hung up.",
        "I sent {brand} {n} emails, and nobody replied.",
        "The support agent was rude and did not listen.",
        "Their help desk only sends automatic answers.",
    ),
    "billing": (
        "I was charged twice, and have waited {n} weeks for the refund.",
        "They billed my card for a subscription that I had cancelled.",
        "Hidden fees added {n} pounds at the checkout.",
        "{brand} refuses to refund my money.",
    ),
    "connection": (
        "The bluetooth drops out every {n} minutes.",
        "The {product} will not pair with my phone.",
        "It keeps disconnecting since the last update.",
        "I lose the connection as soon as I leave the room.",
    ),
}
PRAISE = (
    "The {product} works perfectly, and setting it up took {n} minutes.",
    "Lovely design, and it feels really solid.",
    "{brand} has done a great job with this {product}.",
    "Excellent value. I have recommended it to {n} friends.",
    "It arrived early and was well packed.",
    "The battery easily lasts {n} days.",
    "Very happy with my {brand} {product}.",
    "Support was friendly and sorted my question in minutes.",
)
OPENINGS = (
    *("", "", "I bought the {brand} {product} for my daughter.", "My second {brand} {product}."),
    *("Ordered this {product} from {brand} {n} weeks ago.", "I use my {product} every day."),
)
NAMED = {
    "Delivery": "delivery, parcel, shipping, courier",
    "Battery": "battery, charging, hold a charge, drains",
    "Support": "customer service, support, help desk, emails",
    "Billing": "refund, billed, fees, charged twice",
    "Connection": "bluetooth, pair, connection, disconnecting",
}
VERDICTS = ("", "", "Very disappointed.", "Never again.", "Not good enough, {brand}.")


def shop(rows: int, seed: int = 0) -> pd.DataFrame:
    """Columns `date`, `brand`, `text`, and `complaint`, which is empty for a happy customer."""
    rng, records = np.random.default_rng(seed), []
    for day in pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(365, size=rows), "D"):
        brand, product = rng.choice(BRANDS), rng.choice(PRODUCTS)
        rates = np.array([0.04, 0.03, 0.03, 0.02, 0.02])
        rates[:2] *= 4 if day.month == 12 else 1, 5 if brand == "Corvo" else 1
        complaints = rng.permutation(np.array([*COMPLAINTS])[rng.random(len(rates)) < rates])
        said = [rng.choice(COMPLAINTS[each]) for each in complaints]
        said = [*said, rng.choice(VERDICTS)] if said else [*rng.choice(PRAISE, 2, replace=False)]
        text = " ".join([rng.choice(OPENINGS), *said]).strip()
        text = text.format(brand=brand, product=product, n=rng.integers(2, 10))
        records.append((day.date(), brand, text, next(iter(complaints), "")))
    return pd.DataFrame(records, columns=["date", "brand", "text", "complaint"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/themes"))
    folder, reviews = parser.parse_args().workdir, shop(4200)
    folder.mkdir(parents=True, exist_ok=True)
    reviews.drop(columns="complaint").to_csv(file := folder / "reviews.csv", index=False)
    model, output = f"--model={folder / 'model'}", folder / "themes.csv"
    named = pd.DataFrame(NAMED.items(), columns=["theme", "words"])
    named.to_csv(themes := folder / "named.csv", index=False)
    page = "--by=date", "--by=brand", f"--themes={themes}", f"--report={folder / 'page.html'}"
    assert saim2(["fit", f"--target={file}", model, "--overwrite"]) == 0
    assert saim2(["shares", model, f"--input={file}", *page, "--title=Our shop"]) == 0
    assert saim2(["themes", model, f"--input={file}", f"--output={output}"]) == 0
    found = reviews.assign(theme=pd.read_csv(output).theme).dropna()
    print(f"\nIn truth, {np.mean(reviews.complaint != ''):.1%} complain.")
    for column in ("complaint", "brand"):
        print(f"{adjusted_mutual_info_score(found[column], found.theme):.2f}  with the {column}")


if __name__ == "__main__":
    main()
