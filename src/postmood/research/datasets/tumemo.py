"""TumEmo (Yang et al. 2021), raw or as MGNNS's JSON Lines."""

import json
from pathlib import Path

from postmood.core.posts import Post
from postmood.research.datasets.examples import SPLIT_NAMES, Dataset, Example

# The order of CoDe's Table 1, which the soft contrastive weights need.
EMOTIONS = ["love", "happy", "calm", "bored", "sad", "angry", "fear"]
RAW_LABELS_FILE = "all_data_id_and_label.txt"
MGNNS_FILES = "*_all_anno.json"


def read_raw_tumemo(folder: Path) -> Dataset:
    data = next((folder / name for name in ("all_data", "data") if (folder / name).is_dir()), folder)
    examples = []
    for line in filter(str.strip, (folder / RAW_LABELS_FILE).read_text("utf-8-sig").splitlines()[1:]):
        post_id, label = line.split()
        text = (data / f"{post_id}.txt").read_text("utf-8-sig", errors="replace")
        examples.append(Example(Post(id=post_id, image=data / f"{post_id}.jpg", text=text), label.lower()))
    return Dataset("TumEmo", examples, EMOTIONS)


def read_mgnns_tumemo(folder: Path) -> Dataset:
    # Image paths start at the root of MGNNS's repository, two folders above these files.
    root = next((path for path in (folder, *folder.parents[:2]) if (path / "data" / "image_data").is_dir()), None)
    examples = [
        Example(
            Post(id=row["id"], image=root and root / row["image"], text=row["text"]),
            row["label"],
            split=SPLIT_NAMES[path.name.partition("_")[0]],
        )
        for path in sorted(folder.glob(MGNNS_FILES))
        for row in map(json.loads, filter(bytes.strip, path.read_bytes().splitlines()))
    ]
    return Dataset("TumEmo", examples, EMOTIONS)
