# Each target sets up what it needs in .venv. None needs ROS or a GPU.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The real recordings that `make model` learns from: see docs/model-card.md.
DATA ?= ../shared/data
# With a real ROS sourced, the nodes are tested on that instead of on the wheels.
TEST_EXTRAS := $(if $(ROS_DISTRO),test,test,ros-wheels)

.PHONY: demo test lint model

demo: $(VENV)/installed
	$(BIN)/stress-fusion demo --out out/demo

test: lint
	ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST $(BIN)/pytest

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the default model's driving network, in about half an hour.
WORK := out/model
ROAD := left_turn,cruise,bend,right_lane_change,stop_sign,roundabout,right_turn,bend,$\
	left_lane_change,hard_braking,u_turn,cruise,bend,queue,follow,crawl,red_light
SIMULATE := $(BIN)/stress-fusion simulate --no-render
model: $(VENV)/installed
	$(BIN)/stress-fusion dataset $(DATA)/drives/scout --out $(WORK)/scout --split train
	$(SIMULATE) --out $(WORK)/scenes --seed 1000 --drives 400
	$(SIMULATE) --out $(WORK)/scenes --seed 1400 --drives 30 --sensors camera
	$(SIMULATE) --out $(WORK)/motion --seed 2000 --drives 400 --duration 300 \
		--sensors imu,gps,can --scenarios $(ROAD)
	$(BIN)/stress-fusion train $(WORK)/scenes $(WORK)/motion $(WORK)/scout \
		--weight 0.45 --weight 0.45 --weight 0.1 \
		--recipe default --out stress_fusion/default_model --overwrite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE

$(VENV)/installed: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/installed-for-tests: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[$(TEST_EXTRAS)]"
	touch $@ $(VENV)/installed
