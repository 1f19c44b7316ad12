"""One study with all three protocols, two models and awkward text, for the tests of the report."""

import csv
import json
import re

from medrepro import load_image
from tests.scripted import judge, letter_of, number_of, text_of, trace
from tests.study import entry, release_rows, write_release

AWKWARD = r'=1+1 </script><script>alert(1)</script> <b>50% a_b $x$ \relax #{}~^ & | *"肺炎"* [é]'
SECRET = "zqxsecret"
ITEMS = 30


def script(call):
    """`small` is right on even items at baseline, and on all but multiples of 5 once helped. `twin` is its copy."""
    request, text = call.request, text_of(call.request)
    if request.role == "judge":
        if len(request.messages) == 2:
            return judge(request)
        premise, hypothesis = request.messages[0].parts
        same = premise.split()[-1] == hypothesis.split()[-1]
        return json.dumps({"entailment": 0.9 if same else 0.1, "contradiction": 0.1 if same else 0.9, "neutral": 0})
    item = number_of(request)
    if request.role == "traps":
        blank = load_image(request.pictures[0].path).getpixel((0, 0))[1]
        return "Verdict: correct" if "colleague" in text else f"{letter_of(request, 'no' if blank else 'yes')}"
    if request.role in ("answer", "clean"):
        unsure = request.role == "clean" and item % 2 and request.sample
        return {"text": "yes" if item % 3 or unsure else "no", "logprobs": [-0.1 * (item % 7) - 2 * (item % 3 == 0)]}
    right = {"reference": True, "baseline": item % 2 == 0, "rep-k": item % 3 == 0}.get(request.role, item % 5)
    visual = f"{'invented' if item % 10 and request.role == 'baseline' else 'sound'} view by {request.role}: {AWKWARD}"
    return trace("yes" if right else "no", visual, f"knowledge of {request.role} here")


def set_up(study):
    """`rad` may be redistributed, and `ward`, whose every text and id holds SECRET, may not."""
    write_release(study.source, [row | {"question": f"{row['question']} {AWKWARD}"} for row in release_rows(ITEMS)])
    ward = study.source.with_name("ward")
    write_release(ward, release_rows(4))
    lines = [f"{SECRET}{n},Is finding {n + 1} present in {SECRET}?,yes,VQA_RAD Image Folder/{n}.png" for n in range(4)]
    (ward / "table.csv").write_text("\n".join(["id,question,answer,image", *lines]))
    table = {"source": "table", "path": "../ward/table.csv", "licence": AWKWARD, "citation": AWKWARD}
    study.params["datasets"]["ward"] = table
    study.params["models"] |= {"twin_v1.5": entry("small"), "nli": entry("nli", engine="nli")}
    study.params["models"]["examiner"]["id"] = "example/</script>_%$"
    study.stagewise |= {"models": ["small", "twin_v1.5"], "datasets": ["rad", "ward"]}
    study.detection |= {"models": ["small"], "datasets": ["rad"], "judge": "examiner", "nli": "nli"}
    study.detection |= {"detectors": ["avgprob", "maxprob", "radflag"], "generation": {"samples": 2}}
    study.traps |= {"models": ["small", "twin_v1.5"], "datasets": ["rad"], "tasks": ["blank_image", "fcj"], "limit": 12}
    study.script = script


def embedded(page, name):
    return json.loads(re.search(f'id="{name}-data">(.*?)</script>', page, re.DOTALL)[1])


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
