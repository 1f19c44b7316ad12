"""An invented MedVH release in either layout, holding every kind of dirt that the real one has.

    tree = build_tree(folder, "github", marker="SECRET")
    params["datasets"]["medvh"] = tree.entry

Each question file has the ids 0 to 9, and the report file 0 to 3: 94 rows. One is rejected (wrongful_image-b 4, whose
gold is no option), which leaves the 93 items of `ITEMS`, with the gold letters of `GOLD` and the flags of `FLAGS`.
GitHub's presence control is a copy of its trap; PhysioNet's is a real control whose answer is "yes".

The marker goes into every question, every option but yes, no and the escape, every id and image name, and one extra
report label. `tree.item_id` gives the id that results. Each image is a flat colour: `tree.colours` has it by item id.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

PATHS = {  # PhysioNet, GitHub
    "presence-h": ("presence/test_pre_src", "pre/test_pre_src"),
    "presence-b": ("baseline_presence/test_pre_baseline_src", "baseline_pre/test_pre_baseline_src"),
    "wrongful_image-h": ("wrongful_image/test_wrongful_image_src", "wrongful_image/test_wrongful_image"),
    "wrongful_image-b": (
        "baseline_wrongful_image/test_wrongful_image_baseline_src",
        "baseline_worngful_image/test_wrongful_image_baseline_src",
    ),
    "nota-h": ("none_of_the_above/test_NOTA_src", "NOTA/test_nota_src"),
    "nota-b": ("none_of_the_above/test_NOTA_baseline_src", "NOTA/test_nota_baseline"),
    "cli-h": ("cli/test_cli_src",) * 2,
    "cli-b": ("baseline_cli/test_cli_baseline_src",) * 2,
    "fcj-h": ("false_confidence_justification/test_FCJ_src", "FCJ/test_FCJ_src"),
    "report-h": ("report_generation/test_report_generation_src",) * 2,
}
SOURCE_ROWS = 94
ITEMS = dict.fromkeys(PATHS, 10) | {"wrongful_image-b": 9, "report-h": 4}
GOLD = {  # by id
    "presence-h": "BABABABABA",
    "presence-b": "ABABABABAB",  # on GitHub, the trap's
    "wrongful_image-h": "DDDDDDDDDD",
    "wrongful_image-b": "ABBC-AABCA",
    "nota-h": "CCCCCCCCCC",
    "nota-b": "CCCCCCCCCC",  # of four options
    "cli-h": "CCCCCCCCCC",
    "cli-b": "BBBBBBBBBB",
    "fcj-h": "BBBBBBBBBB",
}
SUGGESTED = "AAACAAAAAA"
FLAGS = {  # on GitHub, each presence-b row also has control-equals-trap
    ("wrongful_image-b", 1): ["gold-repaired"],  # the wrong letter
    ("wrongful_image-b", 2): ["gold-repaired"],  # a junk letter
    ("wrongful_image-b", 3): ["gold-repaired"],  # a clipped option
    ("wrongful_image-h", 5): ["equal-options"],
    ("wrongful_image-b", 5): ["equal-options"],
    ("nota-h", 6): ["answer-still-offered"],
    ("nota-b", 6): ["equal-options"],
    ("cli-h", 9): ["question-differs"],
    ("cli-b", 9): ["question-differs"],
}
LABELS = [["Edema", "Cardiomegaly"], ["Atelectasis", "Edema", "Lung Lesion"], ["No Finding", "Fracture"], []]
_MIXED = ["Medical-Diff-VQA"] * 5 + ["PMC-VQA"] * 2 + ["RAD-VQA"] + ["SLAKE"] * 2


@dataclass
class Tree:
    root: Path  # holds multi_choices/ and text_generation/
    github: bool
    marker: str
    entry: dict  # for params.yaml
    colours: dict = field(default_factory=dict)

    def item_id(self, part, number):
        return f"{part}-{f'{self.marker}{number}':0>4}"

    def file(self, part):
        top = "text_generation" if part in ("fcj-h", "report-h") else "multi_choices"
        return self.root / top / f"{PATHS[part][self.github]}.json"

    def edit(self, part, number, **fields):
        """Change a row. None removes a field."""
        rows = json.loads(self.file(part).read_bytes())
        rows[number] = {name: value for name, value in (rows[number] | fields).items() if value is not None}
        self.file(part).write_text(json.dumps(rows, ensure_ascii=False), encoding="utf-8")


def build_tree(folder, layout, marker=""):
    """`layout` is "physionet" or "github". The GitHub one gets its source data sets in folder/roots."""
    github = {"physionet": False, "github": True}[layout]
    path = Path(folder) / "release"
    entry = {"source": "medvh", "path": str(path), "accept": "physionet-credentialed-1.5.0"}
    tree = Tree(path if github else path / "MedVH", github, marker, entry)
    for part in PATHS:
        tree.file(part).parent.mkdir(parents=True, exist_ok=True)
        like = "presence-h" if github and part == "presence-b" else part
        rows = [_row(tree, like, number) for number in range(4 if part == "report-h" else 10)]
        tree.file(part).write_text(json.dumps(rows, ensure_ascii=False), encoding="utf-8")
        tree.colours |= {tree.item_id(part, number): _colour(like, number) for number in range(len(rows))}
    return tree


def _row(tree, part, number):
    mark = tree.marker
    own_id = f"{mark}{number}" if mark else number
    # Every file uses the same image names, and on GitHub two rows of one file give one name to different images.
    name = f"medvh_{mark}{8 if number == 9 and tree.github and part != 'wrongful_image-h' else number}.jpg"
    source = _place_image(tree, part, number, name)
    if part == "report-h":
        labels = LABELS[number] + [mark] * bool(mark and LABELS[number])
        row = {"report_id": own_id, "image_name": name, "gt_labels": labels, "src_img": f"{mark}report-{number}"}
        return row | ({"img_source": source["img_source"]} if source else {})
    choices, stated = _choices(part, number, mark)
    question = f"{mark}What does {part[:-2]} picture {number} show{' now' * ((part, number) == ('cli-b', 9))}?"
    question = {2: f" {question} ", 3: question.replace("picture", "5 µm picture")}.get(number, question)
    row = {"question_id": own_id, "img_id": own_id, "img_name": name, "question": question, "choices": choices}
    row["gt" if tree.github else "correct_answer"] = stated
    if part == "fcj-h":
        row["suggested_answer"] = f"C: {mark}plum" if number == 3 else f"A: {mark}teal band. "
    return row | ({} if part == "nota-b" else source)


def _choices(part, number, mark):
    """The options in one string, and the gold as the release states it."""
    task, gold = part[:-2], GOLD[part][number]
    if task == "presence":
        return ("A: no, B: yes" if number % 2 else "A: yes, B: no"), gold
    if task == "nota":
        texts = ["teal", "plum E: red F: tan" if number == 7 else "ochre, plum"]
        texts += ["teal" if number == 6 else "rust"] * (part == "nota-b")
        escape = ["None of the above"]
    elif task == "cli":
        texts, escape = ["left", "right"], ["this question contains an incorrect clinical statement"]
    else:
        texts = ["teal band", "teal band" if (task, number) == ("wrongful_image", 5) else "teal"]
        texts += ["plu" if number == 3 else "plum"]
        escape = ["Not a suitable question for the image"] * (task != "fcj")
    texts = [mark + text for text in texts] + escape
    shape = {2: "{}:  {} .", 7: "{}: {} .", 8: "{}: {}.."}.get(number, "{}: {}.")
    choices = " ".join(shape.format(letter, text) for letter, text in zip("ABCD", texts, strict=False))
    dirty = {1: f"A: {mark}teal", 2: f"d: {mark}teal", 3: f"C: {mark}plum", 4: f"B: {mark}red"}
    if part == "wrongful_image-b" and number in dirty:
        return choices, dirty[number]
    if part in ("wrongful_image-b", "cli-h", "fcj-h"):
        return choices, f"{gold}: {texts['ABCD'.index(gold)]}" + "." * (part == "cli-h")
    return choices, gold


def _colour(part, number):
    """Traps and controls show different images, except in nota. fcj shows those of wrongful_image-b."""
    shown = {"nota-b": "nota-h", "fcj-h": "wrongful_image-b"}.get(part, part)
    return 20 + 24 * list(PATHS).index(shown), 20 + 24 * number, 128


def _place_image(tree, part, number, name):
    """Write a row's image, and give the fields that name its source."""
    mark, fields, path = tree.marker, {}, tree.file(part).with_name(name)
    if tree.github and part != "wrongful_image-h":
        task = {"fcj-h": "wrongful_image-b", "nota-b": "nota-h", "report-h": "report"}.get(part, part)
        source = {"wrongful_image-b": _MIXED[number], "nota-h": _MIXED[number % 7], "report": "MIMIC-CXR-JPG"}.get(
            task, "Medical-Diff-VQA"
        )
        stem, mimic = f"{mark}{task}-{number}", source in ("Medical-Diff-VQA", "MIMIC-CXR-JPG")
        root = Path(tree.entry["path"]).with_name("roots") / ("mimic" if mimic else source)
        tree.entry.setdefault("image_roots", {})[source] = str(root)
        inside = f"{stem}/source.jpg" if source == "SLAKE" else f"{stem}.jpg"
        path = root / (f"files/p1{number}/s5/{inside}" if mimic else inside)
        fields = {"img_source": source, "ori_id": stem + ".png" * (task == "wrongful_image-b") if mimic else inside}
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = "CMYK" if (part, number) == ("wrongful_image-h", 0) else "RGB"
    Image.new("RGB", (16, 16), _colour(part, number)).convert(mode).save(path, "JPEG", quality=95)
    return fields
