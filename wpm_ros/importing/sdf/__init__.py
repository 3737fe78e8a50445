"""The reader of SDF worlds and models, as Gazebo Classic and current Gazebo write them."""

from wpm_ros.importing.sdf.worlds import read_sdf, read_sdf_robot

__all__ = ["read_sdf", "read_sdf_robot"]
