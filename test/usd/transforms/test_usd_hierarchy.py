import numpy as np
import pytest

from flattening import assert_flattens_alike, load, names, ops, stage_of

SHEAR = ((1, 0.5, 0, 0), (0, 2, 0, 0), (0.3, 0, -1, 0), (4, 5, 6, 1))
NESTED = f"""
class "Leaf" {{
    def Mesh "Mesh" {{WEDGE {ops(translate=(0, 1, 0), rotateX={0: 0, 4: 100})} }}
}}
class "Branch" {{
    def Xform "A" (instanceable = true; references = </Leaf>) {{ {ops(scale=(-1, 2, 3))} }}
    def Xform "B" (instanceable = true; references = </Leaf>) {{ {ops(transform=SHEAR)} }}
}}
def Xform "World" {{ {ops(translate=(1, 2, 3), rotateXYZ=(10, 20, 30))}
    def Xform "One" (instanceable = true; references = </Branch>) {{ {ops(rotateZ=45)} }}
    def Xform "Two" (instanceable = true; references = </Branch>) {{ {ops(rotateY={0: 0, 4: 30})} }}
    def Mesh "Reset" {{WEDGE
        double3 xformOp:translate = (7, 0, 0)
        uniform token[] xformOpOrder = ["!resetXformStack!", "xformOp:translate"]
    }}
    def Mesh "Off" (active = false) {{WEDGE}}
    over Mesh "Undefined" {{WEDGE}}
}}
"""


@pytest.mark.parametrize("header", ['metersPerUnit = 1\nupAxis = "Z"', 'metersPerUnit = 0.01\nupAxis = "Y"'])
def test_nested_instances_share_one_mesh_in_any_units(header):
    scene = assert_flattens_alike(stage_of(NESTED, header), (0, 1.3, 4))
    assert len(scene.meshes) == 1
    assert names(scene) == [f"/World/{a}/{b}/Mesh" for a in ("One", "Two") for b in "AB"] + ["/World/Reset"]
    assert (scene.hierarchy.parents < np.arange(len(scene.hierarchy.parents))).all()


def test_a_box_of_no_height_can_be_inverted():
    scene = load(f'def Cube "C" {{ {ops(rotateX=30, scale=(4, 4, 0))} }}')
    assert np.linalg.svd(scene.hierarchy.matrices[0, :3, :3])[1] == pytest.approx([4, 4, 1e-6])
