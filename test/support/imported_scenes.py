"""Small mesh files, and the geometry of a loaded scene, for the tests of importing."""

import numpy as np

from wpm_ros.engine.loading import load
from wpm_ros.scene.floor_plan import world_triangles
from wpm_ros.scene.motion import Motion

TRIANGLE = np.array([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 3.0]])


def triangles(source, time_s=0):
    """Returns the [triangles, 3, 3] corners of all that a scene's sensors can see."""
    scene = load(source).scene
    return world_triangles(scene, Motion(scene), round(time_s * 1e9))[0]


def bounds(source, time_s=0):
    corners = triangles(source, time_s).reshape(-1, 3)
    return np.array([corners.min(0), corners.max(0)])


def collada(unit=1, up="Z_UP", nodes=None, image="wood.png", target="#paint"):
    """Returns a DAE file of `TRIANGLE`, with a texture. Each of `nodes` is a name and that node's transforms."""
    instance = f"""<instance_geometry url="#shape"><bind_material><technique_common>
        <instance_material symbol="m" target="{target}"/></technique_common></bind_material></instance_geometry>"""
    placed = "".join(f'<node name="{name}">{moves}{instance}</node>' for name, moves in (nodes or {"a": ""}).items())
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset><unit name="inch" meter="{unit}"/><up_axis>{up}</up_axis></asset>
    <library_images><image id="image"><init_from>{image}</init_from></image></library_images>
    <library_effects><effect id="effect"><profile_COMMON>
      <newparam sid="surface"><surface type="2D"><init_from>image</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
      <technique sid="t"><lambert><diffuse><texture texture="sampler" texcoord="uv"/></diffuse></lambert></technique>
    </profile_COMMON></effect></library_effects>
    <library_materials><material id="paint"><instance_effect url="#effect"/></material></library_materials>
    <library_geometries><geometry id="shape"><mesh>
      {_source("points", TRIANGLE, "XYZ")}{_source("uvs", np.array([[0, 0], [1, 0], [0.25, 0.75]]), "ST")}
      <vertices id="vertices"><input semantic="POSITION" source="#points"/></vertices>
      <triangles count="1" material="m"><input semantic="VERTEX" source="#vertices" offset="0"/>
        <input semantic="TEXCOORD" source="#uvs" offset="0"/><p>0 1 2</p></triangles>
    </mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="scene">{placed}</visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


def _source(name, values, axes):
    parameters = "".join(f'<param name="{axis}" type="float"/>' for axis in axes)
    return f"""<source id="{name}"><float_array id="{name}-array" count="{values.size}">
      {" ".join(map(str, values.ravel()))}</float_array><technique_common>
      <accessor source="#{name}-array" count="{len(values)}" stride="{len(axes)}">{parameters}</accessor>
      </technique_common></source>"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sdf_world(path, content):
    return write(path, f'<sdf version="1.9"><world name="w">\n{content}</world></sdf>')


def still_model(geometry, visual="", name="m", pose="0 0 0 0 0 0"):
    """Returns an SDF model of one visual, with `visual` inside that element."""
    return f"""<model name="{name}"><static>true</static><pose>{pose}</pose><link name="l">
      <visual name="v"><geometry>{geometry}</geometry>{visual}</visual></link></model>"""
