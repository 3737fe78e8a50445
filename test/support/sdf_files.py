"""Small SDF files, written on the spot."""

from wpm_ros.importing.finder import Finder
from wpm_ros.importing.sdf import read_sdf
from wpm_ros.importing.xml_file import read_xml


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def sdf(body, version="1.9"):
    return f'<sdf version="{version}">{body}</sdf>'


def world_file(folder, body, version="1.9"):
    return write(folder / "worlds/yard.world", sdf(f'<world name="yard">{body}</world>', version))


def model_file(folder, name, body):
    return write(folder / "models" / name / "model.sdf", sdf(f'<model name="{name}">{body}</model>'))


def link(name="body", geometry="<box/>", more="", in_visual=""):
    return f'<link name="{name}">{more}<visual name="look"><geometry>{geometry}</geometry>{in_visual}</visual></link>'


def include(name, more=""):
    return f"<include><uri>model://{name}</uri>{more}</include>"


def read_world(folder, body, version="1.9"):
    """Returns the world with this content, and its problems."""
    path = world_file(folder, body, version)
    finder, problems = Finder(path), []
    return read_sdf(read_xml(path, finder), finder, problems), problems
