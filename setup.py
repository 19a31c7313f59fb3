"""One package for colcon and for pip."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "stress_fusion"


def files(folder: str, pattern: str = "*.*") -> list[str]:
    """The files directly in a folder."""
    return sorted(str(path) for path in Path(folder).glob(pattern) if path.is_file())


setup(
    name=NAME,
    version="0.1.0",
    description="What the driver is doing, why, and under how much stress, live or from a bag",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["stress_fusion*", "rosbag_tools*"]),
    package_data={
        "stress_fusion": ["py.typed", "default_model/*"],
        "rosbag_tools": ["py.typed", "**/*.j2", "**/*.css", "**/*.js", "**/*.msg"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch", "*.py")),
        (f"share/{NAME}/config", files("config")),
        (f"share/{NAME}/config/rigs", files("config/rigs")),
        (f"lib/{NAME}", files("scripts", "*")),
    ],
    install_requires=[
        "numpy>=1.26",
    ],
    entry_points={"console_scripts": ["stress-fusion = rosbag_tools.cli:main"]},
)
