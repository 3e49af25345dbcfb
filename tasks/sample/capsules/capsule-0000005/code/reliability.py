"""Agreement between two codings of the same news articles."""

import csv
from pathlib import Path
from statistics import mean

FRAMES = ["conflict", "economic", "human interest", "morality", "responsibility"]


def agreement(first: list[int], second: list[int]) -> float:
    return mean(a == b for a, b in zip(first, second, strict=True))


def cohens_kappa(first: list[int], second: list[int]) -> float:
    chance = mean(first) * mean(second) + (1 - mean(first)) * (1 - mean(second))
    return (agreement(first, second) - chance) / (1 - chance)


def main() -> None:
    lines = Path("../data/codings.dat").read_text().splitlines()
    rows = [[int(cell) for cell in line.split()[1:]] for line in lines]
    columns = [list(column) for column in zip(*rows, strict=True)]
    print(f"{len(rows)} articles, each coded twice")

    table = []
    for frame, first, second in zip(FRAMES, columns[::2], columns[1::2], strict=True):
        percent, kappa = 100 * agreement(first, second), cohens_kappa(first, second)
        print(f"Percent agreement on the {frame} frame: {percent:.2f}")
        table.append((frame, round(percent, 2), round(kappa, 3)))
    print(f"Mean kappa: {mean(kappa for _, _, kappa in table):.4f}")

    with Path("../results/reliability.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([("frame", "agreement", "kappa"), *table])


if __name__ == "__main__":
    main()
