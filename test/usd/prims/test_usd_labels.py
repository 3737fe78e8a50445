import numpy as np
import pytest
from pxr import UsdShade

from flattening import load, names, problems, stage_of
from stages import add_box, add_mesh, add_sheet, label, new_stage
from wpm_ros.scene import material_ids

BOUND = '(apiSchemas = ["MaterialBindingAPI"])'


def material_of(scene, row, slot=0):
    """Returns the material in one slot of an instance."""
    return scene.materials[scene.instances.slot_materials[scene.instances.first_slots[row] + slot]]


def with_material(body):
    """Loads a cube that is bound to a material with this body."""
    return load(f'def Material "M" {{\n{body}\n}}\ndef Cube "C" {BOUND} {{\nrel material:binding = </M>\n}}')


@pytest.mark.parametrize(
    ("labels", "material_id"),
    [
        (("steel", "paint", ("retroreflective",)), 4354),
        (("aluminum", "none", ("retroreflective",)), 4097),
        (("clear_glass", "none", ("visually_transparent",)), 16403),
        (("calibration_lambertian", "paint_clearcoat", ("emissive", "single_sided")), 47 + 3 * 256 + 5 * 2048),
    ],
)
def test_labels_pack_into_the_published_material_ids(labels, material_id):
    assert material_ids.pack(*labels) == material_id
    assert material_ids.unpack(material_id) == labels


@pytest.mark.parametrize(
    ("body", "material_id"),
    [
        ('string inputs:nonvisual:base = "steel"\nstring inputs:nonvisual:attributes = "retroreflective"', 4098),
        ('string inputs:nonvisual:base = "steel"\ntoken omni:simready:nonvisual:base = "wood"', 29),
        ('string[] omni:simready:nonvisual:base = ["calibration_lambertion"]', 47),
        ('token[] omni:simready:nonvisual:attributes = ["emissive", "single_sided", "emissive"]', 5 * 2048),
    ],
)
def test_labels_are_read_in_both_spellings(body, material_id):
    scene = with_material(body)
    assert (material_of(scene, 0).material_id, scene.problems) == (material_id, ())


def test_a_misspelt_label_costs_only_its_own_field():
    scene = with_material('token inputs:nonvisual:base = "Steel"\ntoken inputs:nonvisual:coating = "paint"')
    assert material_of(scene, 0).material_id == 256
    assert 'did you mean "steel"' in dict(problems(scene, "warning"))["/M"]


@pytest.mark.parametrize(
    ("output", "inputs"),
    [
        ("surface", "color3f inputs:diffuseColor.connect = </M.inputs:tint>\nfloat inputs:roughness = 0.25"),
        (
            "mdl:surface",
            """asset info:mdl:sourceAsset = @OmniPBR.mdl@
            color3f inputs:diffuse_color_constant = (1, 0.5, 0)
            float inputs:reflection_roughness_constant = 0.25""",
        ),
    ],
)
def test_shader_constants_and_settings_are_read(output, inputs):
    scene = with_material(f"""color3f inputs:tint = (1, 0.5, 0)
        float wpm:temperature = 33
        token outputs:{output}.connect = </M/S.outputs:out>
        def Shader "S" {{\n{inputs}\ntoken outputs:out\n}}""")
    material = material_of(scene, 0)
    assert (material.diffuse_color, material.roughness, material.settings) == ((1, 0.5, 0), 0.25, {"temperature": 33})
    assert not scene.problems


def test_display_colour_is_inherited():
    scene = load('def Xform "X" {\ncolor3f[] primvars:displayColor = [(0, 0.5, 1)]\ndef Cube "C" {}\n}')
    assert material_of(scene, 0).display_color == (0, 0.5, 1)


@pytest.mark.parametrize("schema", ["MaterialBindingAPI", "ShadowAPI"], ids=["api_applied", "api_not_applied"])
def test_bindings_resolve_as_usd_resolves_them(schema):
    body = f"""
    {"".join(f'def Material "{name}" {{}}{chr(10)}' for name in "ABCDE")}
    class "Asset" {{
        def Mesh "Own" {BOUND} {{WEDGE
            rel material:binding = </Asset/Look>
            def GeomSubset "Face" {BOUND} {{
                uniform token familyName = "materialBind"
                int[] indices = [1]
                rel material:binding = </E>
            }}
        }}
        def Mesh "Bare" {{WEDGE}}
        def Material "Look" {{}}
    }}
    def Xform "Weak" (apiSchemas = ["MaterialBindingAPI"]; references = </Asset>) {{
        rel material:binding = </A>
        rel material:binding:physics = </B>
    }}
    def Xform "Strong" (apiSchemas = ["MaterialBindingAPI"]; references = </Asset>; instanceable = true) {{
        rel material:binding = </B> (bindMaterialAs = "strongerThanDescendants")
    }}
    def Xform "Full" (apiSchemas = ["MaterialBindingAPI"]; references = </Asset>; instanceable = true) {{
        rel material:binding:full = </C>
    }}
    def Xform "Set" (apiSchemas = ["MaterialBindingAPI", "CollectionAPI:some"]) {{
        rel collection:some:includes = </Set/Two>
        rel material:binding = </A>
        rel material:binding:collection:some = [</Set.collection:some>, </D>]
        def Xform "One" (references = </Asset>; instanceable = true) {{}}
        def Xform "Two" (references = </Asset>; instanceable = true) {{}}
    }}"""
    stage = stage_of(body.replace("MaterialBindingAPI", schema))
    scene = load(stage)
    surfaces = {}
    for row, path in enumerate(names(scene)):
        surfaces[path] = material_of(scene, row)
        if path.endswith("Own"):
            surfaces[f"{path}/Face"] = material_of(scene, row, slot=1)
    prims = [stage.GetPrimAtPath(path) for path in surfaces]
    expected, _ = UsdShade.MaterialBindingAPI.ComputeBoundMaterials(prims, "full")
    # Instances share the material of the first one, so only the last part of the path has to agree.
    found = [material.path.rpartition("/")[2] for material in surfaces.values()]
    assert found == [material.GetPath().name for material in expected]
    assert not scene.problems
    assert set(found) == {*"ABCDE", "Look"}
    assert scene.meshes[scene.instances.meshes[0]].slots.tolist() == [0, 1]


def test_labels_that_cannot_take_effect_are_reported():
    scene = load(f"""def Cube "Labelled" {{\ntoken omni:simready:nonvisual:base = "steel"\n}}
        def Cube "Dangling" {BOUND} {{\nrel material:binding = </Gone>\n}}""")
    warnings = dict(problems(scene, "warning"))
    assert "on a bound Material" in warnings["/Labelled"]
    assert "does not exist" in warnings["/Dangling"]


def test_classes_are_inherited_in_both_forms():
    scene = load("""def Xform "Car" {
        token[] semantics:labels:class = ["car"]
        def Cube "Body" {
            token[] semantics:labels:colour = ["red"]
        }
        def Cube "Driver" {
            string semantic:Semantics_x:params:semanticType = "class"
            string semantic:Semantics_x:params:semanticData = "person"
        }
    }
    def Cube "Tree" {
        token[] semantics:labels:category = ["plant", "oak"]
    }
    def Cube "Thing" {}""")
    assert [scene.class_names[row] for row in scene.instances.classes] == ["car", "person", "plant,oak", ""]


def test_two_faced_glass_is_reported_and_single_sheets_are_not():
    stage, square = new_stage(), np.array([(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)])
    add_box(stage, "/World/Closed", (0, 0, 0), 1, "clear_glass")
    add_box(stage, "/World/Solid", (0, 0, 0), 1, "clear_glass", flags=["single_sided"])
    add_box(stage, "/World/Opaque", (0, 0, 0), 1, "wood")
    add_sheet(stage, "/World/Sheet", (0, 0, 0), base="clear_glass")
    for name, gap in (("Doubled", 0.006), ("Windows", 1.5)):
        points = np.concatenate([square, square + np.array([gap, 0, 0])])
        label(add_mesh(stage, f"/World/{name}", points, [(0, 1, 2, 3), (7, 6, 5, 4)]), "clear_glass")
    [(prim, message)] = problems(load(stage), "warning")
    assert prim == "/World/Closed"
    assert message.endswith("single_sided (also /World/Doubled)")
