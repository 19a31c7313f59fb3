# Each target sets up what it needs in .venv. None needs ROS or a GPU.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The real recordings that `make model` learns from: see docs/model-card.md.
DATA ?= ../shared/data
# With a real ROS sourced, the nodes are tested on that instead of on the wheels.
TEST_EXTRAS := $(if $(ROS_DISTRO),test,test,ros-wheels)
UV := $(BIN)/uv
# Takes a Python version and a folder. uv looks for that Python on the PATH, else downloads it.
fresh-environment = PYENV_VERSION=$(1) $(UV) venv --clear --python $(1) $(2)

.PHONY: demo test test-newest test-lowest lint model scoreboard

demo: $(VENV)/installed
	$(BIN)/stress-fusion demo --out out/demo

# The nodes run against the clock, so their tests get the computer to themselves.
NODE_TESTS := test/stress_fusion/nodes
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --ignore $(NODE_TESTS)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(NODE_TESTS)

# Types, importers and the pipeline on Jazzy's Python, with the newest release of each requirement.
# Torch is left out: the detector is exported beforehand, and these tests train nothing.
NEWEST := $(VENV)/newest
NEWEST_TESTS := $(addprefix test/rosbag_tools/,importers inspection report results) \
	$(addprefix test/stress_fusion/,inference scheduling sensors)
test-newest: $(VENV)/installed-for-tests
	$(call fresh-environment,3.12,$(NEWEST))
	printf '%s\n' timm torch torchvision transformers > $(NEWEST)/left-out.txt
	$(UV) pip install --python $(NEWEST) --excludes $(NEWEST)/left-out.txt --editable ".[test]"
	$(NEWEST)/bin/mypy --cache-dir $(NEWEST)/mypy
	$(BIN)/stress-fusion prepare
	OMP_NUM_THREADS=1 $(NEWEST)/bin/pytest -n 2 --dist loadfile $(NEWEST_TESTS)

# Python 3.10 with every requirement at its lower bound in setup.py. The ROS wheels need 3.11.
LOWEST := $(VENV)/lowest
test-lowest: $(VENV)/installed-for-tests
	$(call fresh-environment,3.10,$(LOWEST))
	$(UV) pip install --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	STRESS_FUSION_CACHE=$(abspath $(LOWEST))/cache OMP_NUM_THREADS=1 \
		$(LOWEST)/bin/pytest -n 2 --dist loadfile --ignore $(NODE_TESTS)

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Scores the default model on real drives: see docs/scoreboard.md.
ELSEWHERE ?= ../elsewhere
scoreboard: $(VENV)/installed
	$(BIN)/python -m benchmarks.scoreboard --data $(DATA) --elsewhere $(ELSEWHERE) --jobs 2

# Rebuilds the default model's driving network, in about 40 minutes.
WORK := out/model
TOWN := loiterer,loiterer,follow,follow,idle,queue,red_light,stop_sign,left_lane_change,$\
	right_lane_change,bend,sweep,cruise
ROAD := left_turn,left_turn,right_turn,right_turn,u_turn,roundabout,left_lane_change,$\
	right_lane_change,cruise,cruise,sweep,sweep,bend,bend,bend,hard_braking,stop_sign,queue,crawl
SIMULATE := $(BIN)/stress-fusion simulate --no-render
model: $(VENV)/installed
	$(BIN)/stress-fusion dataset $(DATA)/drives/scout --out $(WORK)/scout --split train
	$(SIMULATE) --out $(WORK)/scenes --seed 1000 --drives 400
	$(SIMULATE) --out $(WORK)/scenes --seed 1400 --drives 30 --sensors camera
	$(SIMULATE) --out $(WORK)/scenes --seed 1500 --drives 100 --shuffle --scenarios $(TOWN)
	$(SIMULATE) --out $(WORK)/motion --seed 2000 --drives 700 --duration 300 \
		--sensors imu,gps,can --shuffle --scenarios $(ROAD)
	$(BIN)/stress-fusion train $(WORK)/scenes $(WORK)/motion $(WORK)/scout \
		--weight 0.42 --weight 0.5 --weight 0.08 \
		--recipe default --out stress_fusion/default_model --overwrite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE

$(VENV)/installed: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable .
	touch $@

$(VENV)/installed-for-tests: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable ".[$(TEST_EXTRAS)]"
	touch $@ $(VENV)/installed
