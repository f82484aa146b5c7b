"""What `blindpress audit` finds on photographs. Target: nothing for `sealed`, and at most 60 s an image."""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from statistics import median

from benchmarks import DATA
from benchmarks.tables import publish
from blindpress.studies.audit.measures import MEASURES
from blindpress.studies.audit.page import name_of, number


def audit(path):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "blindpress", "audit", path, "-o", f"{folder}/audit.html", "--json"]
        start, run = time.perf_counter(), subprocess.run(command, check=True, stdout=subprocess.PIPE)
        return json.loads(run.stdout)[0]["findings"], time.perf_counter() - start


def cell(findings):
    if not findings:
        return "public"
    text = number(median(finding["value"] for finding in findings), findings[0]["unit"])
    found = sum(finding["verdict"] != "chance" for finding in findings)
    return text if not found else f"**{text}**" + f" ({found})" * (found < len(findings))


def main():
    audits = [audit(path) for path in sorted((DATA / "train").glob("gb82_*.png"))[:16:2]]
    forms, by_measure = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for finding in (finding for findings, _ in audits for finding in findings):
        forms[name_of(finding["scheme"], finding["variant"], finding["form"])][finding["measure"]].append(finding)
        by_measure[finding["measure"]].append(finding)
    rows = [[name, *(cell(found[measure.name]) for measure in MEASURES)] for name, found in forms.items()]
    chances = [[finding["chance"] for finding in by_measure[measure.name]] for measure in MEASURES]
    units = [by_measure[measure.name][0]["unit"] for measure in MEASURES]
    rows.append(["The mean by chance, at most", *map(number, map(max, chances), units)])
    publish("leaks", ["Scheme", *(measure.title for measure in MEASURES)], rows)
    errors = [finding["rms_error"] for finding in forms["unitary, as published"]["means"]]
    rows = [
        ["Error of the patch means, `unitary` as published", f"{median(errors):.2f} grey levels", ""],
        ["Time for one image, with all schemes", f"{median(seconds for _, seconds in audits):.0f} s", "60 s"],
    ]
    publish("audit", [f"Median of {len(audits)} photographs", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
