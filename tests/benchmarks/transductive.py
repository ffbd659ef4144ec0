"""Transductive methods with equal queries, with unequal ones and under shift, as Markdown.

python tests/benchmarks/transductive.py DATA [DATA ...]
"""

import sys

import fewshift

METHODS = ["protonet", "simpleshot", "bdcspn", "laplacianshot", "tim", "ptmap"]
EPISODES = {
    "equal": {"protocol": "standard", "queries": 15},
    "unequal": {"protocol": "standard", "queries": 15, "dirichlet": 2},
    "shift": {"protocol": "shift", "queries": 5},
}


def main(sources):
    for source in sources:
        data, columns = fewshift.load_dataset(source), {}
        for shots in (1, 5):
            for title, options in EPISODES.items():
                comparison = fewshift.compare(data, METHODS, shots=shots, episodes=1000, **options)
                columns[f"{shots}-shot, {title}"] = comparison.evaluations
        print(f"| `{data.name}` | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
        for row in zip(*columns.values(), strict=True):
            print(f"| {row[0].title} | {' | '.join(f'{one.score:.1f}' for one in row)} |")
        print()
        for title, results in columns.items():
            episodes = results[0].episodes
            widest = max(one.estimates[one.metric].ci95 for one in results)
            print(
                f"{title}: {episodes.plan.describe()}. Episode intervals reach ± {widest:.1f}."
                f" Short of photos for a share: {episodes.is_capped.mean():.0%}."
            )
        print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
