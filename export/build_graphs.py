"""Build the five ONNX graphs or TensorRT engines without a repository, and list each with its error."""

import argparse
import logging

from postmood.backends.targets import find_target
from postmood.cli.options import add_model_options, models_and_target
from postmood.core.checkpoint import find_checkpoints
from postmood.export.bundles import checkpoint_bundle, ocr_bundle
from postmood.export.graphs.parity import PARITY_FILE

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    models, target = models_and_target(parser.parse_args())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("postmood").setLevel(logging.INFO)
    bundles = [checkpoint_bundle(checkpoint, find_target(target)) for checkpoint in find_checkpoints(models)]
    for bundle in (ocr_bundle(find_target(target)), *bundles):
        for built in sorted(bundle.glob("*/model.*")):
            print(built, built.with_name(PARITY_FILE).read_text())
