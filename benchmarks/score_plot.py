"""Draw docs/score_by_minutes.png from the first table of docs/results.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
TASKS = ["polarization", "type", "manifestation"]
PEERS = {"PolaFusion": "--", "Official baseline": ":"}

table = re.findall(r"(?m)(?:^\|.*\n)+", (DOCS / "results.md").read_text("utf-8"))[0]
rows = [[cell.strip(" `") for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
figure = Figure((10, 3.4), layout="constrained")
for place, axis in enumerate(figure.subplots(1, len(TASKS))):
    for name, soft, _, minutes, *_ in rows:
        score = float(soft.split("/")[place])
        if name in PEERS:
            axis.axhline(score, color="grey", linestyle=PEERS[name], label=name)
        elif number := re.search(r"[\d.]+", minutes):
            point = (float(number[0]), score)
            axis.plot(*point, "o", color="#0072b2")
            axis.annotate(name, point, (0, 6), textcoords="offset points", ha="center")
    axis.set(title=TASKS[place], xlabel="minutes on two cores", xscale="log", xlim=(0.4, 170))
    axis.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    axis.margins(y=0.15)
figure.axes[0].set_ylabel("macro-F1 on test")
figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=2)
figure.savefig(DOCS / "score_by_minutes.png", dpi=100)
