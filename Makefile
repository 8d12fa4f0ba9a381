PYTHON ?= python3
BIN := .venv/bin
STOCK := .venv-stock
# The parts of `make bench` that compare with paddleocr need a Python that has it. One is made unless you name one.
STOCK_PYTHON ?= $(if $(filter throughput latency,$(or $(PARTS),latency)),$(STOCK)/bin/python)
# Real posts are not in this repository; docs/development.md says what this folder holds.
DATA := $(POSTMOOD_TEST_DATA)
POSTS ?= $(if $(DATA),$(DATA)/mvsa-single-sample)
MEMES ?= $(if $(DATA),$(DATA)/meme-ocr/transcripts.jsonl)
NEEDS_POSTS = $(or $(POSTS),$(error set POSTS to an MVSA-Single folder or a posts file))

.PHONY: demo test test-quick test-tensorrt lint configs export engines serve reproduce loadtest bench bench-gpu lock

demo: .venv/ready
	$(BIN)/postmood predict src/postmood/examples/posts.csv

test: .venv/ready
	$(BIN)/pytest $(ARGS)

test-quick: .venv/ready
	HF_HUB_OFFLINE=1 $(BIN)/python -c 'import sys, pytest; \
		sys.exit(pytest.main() or ("torch" in sys.modules and "a unit test imported PyTorch"))' tests/unit $(ARGS)

test-tensorrt: .venv/ready
	$(BIN)/pytest -m tensorrt $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/hadolint Dockerfile

configs: .venv/ready
	$(BIN)/python export/write_configs.py

export: .venv/ready
	$(BIN)/postmood export --cores 2 -o model_repository

engines: .venv/ready
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[tensorrt]"
	$(BIN)/postmood export --target tensorrt -o build/tensorrt_repository $(ARGS)

serve: .venv/ready
	$(BIN)/postmood serve $(ARGS)

reproduce: .venv/ready
	$(BIN)/postmood reproduce $(or $(MVSA),$(error set MVSA to the folder of MVSA-Single)) -o build/reproduce $(ARGS)

loadtest: .venv/ready
	$(BIN)/python -m loadtest.run_locust $(SCENARIOS) $(if $(POSTS),--posts $(POSTS)) $(ARGS)

bench: .venv/ready $(if $(filter $(STOCK)/bin/python,$(STOCK_PYTHON)),$(STOCK)/ready)
	$(BIN)/python -m benchmarks.bench $(PARTS) --posts $(NEEDS_POSTS) $(if $(MEMES),--memes $(MEMES)) \
		$(if $(STOCK_PYTHON),--stock-python $(STOCK_PYTHON)) $(ARGS)

bench-gpu: .venv/ready
	$(BIN)/python -m benchmarks.bench_gpu --posts $(NEEDS_POSTS) $(ARGS)
	$(BIN)/python -m loadtest.run_locust --posts $(POSTS) --target cuda --users 1 32 96 --processes 4 $(ARGS)

lock: .venv/ready
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)] and \
		"tritonserver needs Python 3.11 or 3.12; try: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv (about 6 GB, once)"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test,lint]"
	touch $@

# paddleocr pins its own OpenCV, so it has its own environment, which sees .venv behind it for PyTorch.
$(STOCK)/ready: .venv/ready
	$(PYTHON) -m venv --clear $(STOCK)
	$(STOCK)/bin/pip install --quiet paddleocr==3.8.0 $$(grep -i -E '^(huggingface.hub|onnxruntime|numpy)==' constraints.txt)
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/python3*/site-packages)')" \
		> $$(echo $(STOCK)/lib/python3*/site-packages)/postmood-venv.pth
	touch $@
