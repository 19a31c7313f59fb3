"""``python -m rosbag_tools`` is ``stress-fusion``."""

from rosbag_tools.commands.main import main

if __name__ == "__main__":
    main()
