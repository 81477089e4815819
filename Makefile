VENV ?= .venv
export VENV

.PHONY: setup run test-downloads test test-slow lint lock schema

setup:
	@scripts/setup.sh

run: setup
	@$(VENV)/bin/wgan run

# The tests run with no network, so their downloads come first. Without those a few tests are skipped, or in CI fail.
test-downloads: setup
	-$(VENV)/bin/python -m wgan.trainer.backbones.weights resnet18 vit-tiny dinov2

test: test-downloads
	$(VENV)/bin/pytest -q -n 2 --dist loadgroup -m "not slow"

test-slow: test-downloads
	$(VENV)/bin/pytest -q -n 2 --dist loadgroup -m slow

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

lock:
	scripts/lock.sh

schema: setup
	$(VENV)/bin/python -m wgan.schemas.settings.editor_schema >schemas/pipeline.schema.json
