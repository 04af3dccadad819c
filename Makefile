PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# Values reach the shell through the environment, so a path with spaces or quotes stays one word.
export METHODS ALPHA BETA SEEDS PRESET DATA OUT WANDB GOLD TRAIN_LIST
option = $(if $(value $(2)),--$(1)="$$$(2)")
grid = $(call option,methods,METHODS) $(call option,alpha,ALPHA) $(call option,beta,BETA) \
	$(call option,seeds,SEEDS) $(call option,preset,PRESET) $(call option,out,OUT)
dr = $(call option,gold,GOLD) $(call option,train-list,TRAIN_LIST)
logged = $(if $(WANDB),,WANDB_MODE=offline) $(BIN)/mixnoise bench $(1) $(grid) $(call option,data,DATA) \
	--wandb="$${WANDB:-mixnoise}"

.PHONY: help install demo bench-kather bench-dr test test-slow lint

help:
	@echo "make demo          a small grid on the embedded digits"
	@echo "make bench-kather  the paper's grid; takes METHODS= ALPHA= BETA= SEEDS= PRESET= DATA= OUT= WANDB="
	@echo "make bench-dr      Kaggle DR in five classes, then two; needs DATA=, also takes GOLD= TRAIN_LIST="
	@echo "make test          the tests; also test-slow, lint and install"

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	mkdir -p .venv/src
	ln -sfn ../.. .venv/src/mixnoise
	touch $@

demo: BETA = 0.25,0.5
demo: $(READY)
	@$(BIN)/mixnoise bench digits $(grid)

bench-kather: $(READY)
	@$(call logged,kather)

bench-dr: $(READY)
	@$(call logged,dr $(dr))
	@$(call logged,dr-binary $(dr))

test: $(READY)
	$(BIN)/pytest -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
