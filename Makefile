# Each target sets up what it needs in .venv. None needs ROS or a GPU.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The real recordings that `make model` learns from: see docs/model-card.md.
DATA ?= ../shared/data
# With a real ROS sourced, the nodes are tested on that instead of on the wheels.
TEST_EXTRAS := $(if $(ROS_DISTRO),test,test,ros-wheels)
REQUIREMENTS := setup.py $(wildcard stress_fusion/requirements/*.txt)
UV := $(BIN)/uv
# Takes a Python version and a folder. uv looks for that Python on the PATH, else downloads it.
fresh-environment = PYENV_VERSION=$(1) $(UV) venv --clear --python $(1) $(2)

.PHONY: demo test test-newest test-lowest lint model scoreboard

demo: $(VENV)/installed
	$(BIN)/stress-fusion demo --out out/demo

# The nodes run against the clock, so their tests, which mostly wait, run apart from the busy ones.
NODE_TESTS := test/stress_fusion/nodes
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --ignore $(NODE_TESTS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 $(NODE_TESTS)

# On Jazzy's Python, with the newest release of each requirement: the light install from a wheel,
# then types, importers and the pipeline.
# Torch is left out: the detector is exported beforehand, and these tests train nothing.
NEWEST := $(VENV)/newest
NEWEST_TESTS := $(addprefix test/rosbag_tools/,importers inspection report results) \
	$(addprefix test/stress_fusion/,inference scheduling sensors)
ADD_TO_NEWEST := $(UV) pip install --python $(NEWEST)
test-newest: $(VENV)/installed-for-tests
	$(BIN)/stress-fusion prepare
	$(call fresh-environment,3.12,$(NEWEST))
	$(UV) build --quiet --out-dir $(NEWEST)/dist
	$(ADD_TO_NEWEST) --no-deps $(NEWEST)/dist/*.whl
	$(ADD_TO_NEWEST) -r $(NEWEST)/share/stress_fusion/requirements/light.txt
	$(if $(ROS_DISTRO),,$(ADD_TO_NEWEST) --excludes stress_fusion/requirements/rest.txt \
		"$$(echo $(NEWEST)/dist/*.whl)[ros-wheels]")
	STRESS_FUSION_LIGHT=$(NEWEST) $(BIN)/pytest test/test_install.py
	printf '%s\n' timm torch torchvision transformers > $(NEWEST)/left-out.txt
	$(ADD_TO_NEWEST) --excludes $(NEWEST)/left-out.txt --editable ".[test]"
	$(NEWEST)/bin/mypy --cache-dir $(NEWEST)/mypy
	OMP_NUM_THREADS=1 $(NEWEST)/bin/pytest -n 2 --dist loadfile $(NEWEST_TESTS)

# Python 3.10 with every requirement at its lower bound. The ROS wheels need 3.11.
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

# Trains the default model's driving network on from its present weights, in about an hour.
# SCOUT joins only for the short second stage, because a longer one learns it by heart.
WORK := out/model
TOWN := loiterer,loiterer,follow,follow,idle,queue,red_light,stop_sign,left_lane_change,$\
	right_lane_change,bend,sweep,cruise,crawl,avenue,back_up
STOPS := red_light,red_light,red_light,stop_sign,stop_sign,stop_sign,pedestrian,pedestrian,$\
	pedestrian,queue,queue,queue,give_way,turn_across,let_out,idle,idle,loiterer,clear_junction,$\
	parked_car,parked_car,follow,left_turn,right_turn,left_lane_change,right_lane_change
ROAD := open_motorway,open_motorway,open_motorway,open_motorway,country_road,country_road,$\
	avenue,avenue,avenue,left_turn,left_turn,left_turn,left_turn,right_turn,$\
	right_turn,right_turn,right_turn,u_turn,u_turn,three_point_turn,roundabout,$\
	roundabout,left_lane_change,left_lane_change,right_lane_change,right_lane_change,$\
	motorway,sweep,bend,bend,hard_braking,hard_acceleration,stop_sign,red_light,$\
	queue,crawl,idle,parallel_parking,bay_parking,back_up,avenue,swerve
SWERVES := swerve,swerve,swerve,swerve,left_turn,right_turn,hard_braking,hard_acceleration,bend,$\
	left_lane_change,right_lane_change,stop_sign
MANOEUVRES := left_turn,left_turn,right_turn,right_turn,u_turn,three_point_turn,parallel_parking,$\
	bay_parking,back_up,roundabout,stop_sign,swerve
STEADY := steady_turn,steady_turn,steady_turn,left_turn,right_turn,u_turn,bend,swerve
SIMULATE := $(BIN)/stress-fusion simulate --no-render
MOTION := $(SIMULATE) --duration 300 --shuffle
SETS := $(addprefix $(WORK)/,motion extra scenes scout openlka)
model: $(VENV)/installed
	$(BIN)/python -m benchmarks.scoreboard --data $(DATA) --work $(WORK)/bags \
		--source scout --source openlka
	$(BIN)/stress-fusion dataset $(WORK)/bags/scout/seen --out $(WORK)/scout --split train
	$(BIN)/stress-fusion dataset $(WORK)/bags/openlka/seen --out $(WORK)/openlka --split train \
		--annotated goal.left_lane_change,goal.right_lane_change
	$(SIMULATE) --out $(WORK)/scenes --seed 1000 --drives 260
	$(SIMULATE) --out $(WORK)/scenes --seed 1400 --drives 30 --sensors camera
	$(SIMULATE) --out $(WORK)/scenes --seed 1500 --drives 100 --shuffle --scenarios $(TOWN)
	$(SIMULATE) --out $(WORK)/scenes --seed 10000 --drives 150 --shuffle --scenarios $(STOPS)
	$(SIMULATE) --out $(WORK)/scenes --seed 11000 --drives 500 --shuffle --scenarios $(STOPS) \
		--sensors camera,imu,gps,can
	$(SIMULATE) --out $(WORK)/scenes --seed 12000 --drives 80 --shuffle \
		--scenarios idle,idle,idle,pedestrian,follow,let_out,parked_car
	$(SIMULATE) --out $(WORK)/scenes --seed 13000 --drives 280 --shuffle --sensors camera,gps,can \
		--scenarios let_out,let_out,let_out,queue,queue,turn_across,give_way
	$(SIMULATE) --out $(WORK)/scenes --seed 14000 --drives 80 --shuffle --sensors camera,gps \
		--scenarios $(STOPS)
	$(MOTION) --out $(WORK)/motion --seed 2000 --drives 1100 --sensors imu,gps,can --scenarios $(ROAD)
	$(MOTION) --out $(WORK)/extra --seed 4000 --drives 100 --sensors imu --scenarios $(SWERVES)
	$(MOTION) --out $(WORK)/extra --seed 5000 --drives 100 --sensors imu,gps,can \
		--scenarios $(MANOEUVRES)
	$(MOTION) --out $(WORK)/extra --seed 6000 --drives 100 --sensors imu --scenarios $(STEADY)
	$(MOTION) --out $(WORK)/extra --seed 6100 --drives 40 --sensors can --scenarios $(STEADY)
	$(BIN)/stress-fusion train $(filter-out %/scout,$(SETS)) --recipe default-goals \
		$(addprefix --weight=,0.76 0.17 0.06 0.01) --out $(WORK)/goals --overwrite
	$(BIN)/stress-fusion train $(SETS) --recipe default --base $(WORK)/goals \
		$(addprefix --weight=,0.23 0.1 0.22 0.44 0.01) --out $(WORK)/whole --overwrite
	$(BIN)/stress-fusion train $(WORK)/scenes --recipe default-scenes --base $(WORK)/whole \
		--out stress_fusion/default_model --overwrite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE

$(VENV)/installed: $(REQUIREMENTS) | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable .
	touch $@

$(VENV)/installed-for-tests: $(REQUIREMENTS) | $(BIN)/python
	$(BIN)/python -m pip install --no-compile --editable ".[$(TEST_EXTRAS)]"
	touch $@ $(VENV)/installed
