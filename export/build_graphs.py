"""Build the five ONNX graphs or TensorRT engines without a repository, and list each with its error."""

import argparse
import logging

from postmood.bundles import checkpoint_bundle, ocr_bundle
from postmood.checkpoint import Checkpoint
from postmood.commands.options import add_model_options, model_and_target
from postmood.export.graphs.build import PARITY_FILE
from postmood.targets import find_target

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    model, target = model_and_target(parser.parse_args())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("postmood").setLevel(logging.INFO)
    for bundle in (ocr_bundle(find_target(target)), checkpoint_bundle(Checkpoint.find(model), find_target(target))):
        for built in sorted(bundle.glob("*/model.*")):
            print(built, built.with_name(PARITY_FILE).read_text())
