import math
import os

from rosbag_tools.bench import Settings, live
from stress_fusion.model import load_model
from stress_fusion.runtime import Runtime


def test_the_live_section_gives_its_figures(tmp_path, motion_probe, monkeypatch):
    """Their values are the benchmark's business; here the model reads no camera or LiDAR."""
    monkeypatch.setattr(live, "WARM_UP_S", 0.5)
    monkeypatch.setenv("ROS_DOMAIN_ID", str(91 + os.getpid() % 10))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    settings = Settings(tmp_path, load_model(motion_probe), Runtime(), 2, 1, live_minutes=0.06)
    figures = {figure.name: figure.value for figure in live.live(settings)}
    assert figures["Live, composed, 1 camera: missed ticks"] == 0
    assert (
        figures["Live, composed, 3 cameras: CPU outside the encoders against a bare receiver"] > 0
    )
    assert all(map(math.isfinite, figures.values()))
