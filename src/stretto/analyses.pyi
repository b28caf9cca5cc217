from analyses import *  # noqa: F403
